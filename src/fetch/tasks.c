// SPDX-License-Identifier: GPL-2.0-or-later
/* Queues tasks, forks for each, and reads its one message. */
#include "fetch/tasks.h"

#include "base/fd.h"
#include "base/loop.h"
#include "base/text.h"
#include "creds/libcrypto.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

/* Tasks that are not urgent leave room for those that are. */
#define MAX_RUNNING_IN_LINE 16
#define MAX_BACKGROUND_IN_LINE 4
#define MAX_RUNNING 256

struct Tasks {
    sd_event *loop;
    GHashTable *lines; /* This maps a name to its Line, which it owns. */
    unsigned running;
};

typedef struct {
    Tasks *tasks;
    char *name;
    GQueue waiting;
    unsigned running;
} Line;

typedef struct {
    TaskOrder order;
    Line *line;
    uint64_t since_us;
    int fd;
    sd_event_source *source;
} Task;

static void line_free(void *data)
{
    Line *line = data;

    g_free(line->name);
    g_free(line);
}

Tasks *tasks_new(sd_event *loop)
{
    Tasks *tasks = g_new0(Tasks, 1);

    tasks->loop = loop;
    tasks->lines = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, line_free);
    return tasks;
}

static void report_failure(const Task *task, const char *why)
{
    AnswerBody answer = { .cause = CAUSE_INTERNAL };

    TEXT_SET(answer.detail, why);
    task->order.done(task->order.data, &answer, (Cursor){ 0 });
}

/* Without the other descriptors, it can speak neither to the daemon nor for another task. */
G_NORETURN static void run_in_child(const TaskOrder *order, int fd, pid_t parent)
{
    AnswerBody answer = { 0 };
    GError *error = NULL;
    Cursor tail = { 0 };
    GBytes *bytes;

    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent || dup2(fd, FD_CHANNEL) < 0)
        _exit(EXIT_FAILURE);
    closefrom(FD_CHANNEL + 1);
    alarm(order->timeout_s);

    bytes = order->run(order->data, &answer, &error);
    if (bytes)
        tail = cursor_of_bytes(bytes);
    answer.cause = cause_of(error);
    TEXT_SET(answer.detail, error ? error->message : NULL);
    _exit(message_send(FD_CHANNEL, &(Message){ MESSAGE_ANSWER, &answer, tail.data, tail.size, -1 },
                       0) == 0
              ? EXIT_SUCCESS
              : EXIT_FAILURE);
}

static void advance(Line *line);

static int on_answer(sd_event_source *source, int fd, uint32_t events, void *data)
{
    static Inbox inbox;
    Task *task = data;
    Line *line = task->line;
    Message message;

    if (message_receive(fd, &inbox, &message, MSG_DONTWAIT) == 0 &&
        message.type == MESSAGE_ANSWER) {
        AnswerBody *answer = message.body;

        TEXT_TERMINATE(answer->detail);
        task->order.done(task->order.data, answer, (Cursor){ message.tail, message.tail_size });
    } else if (loop_now_us() - task->since_us >= task->order.timeout_s * SEC) {
        report_failure(task, "the server has not answered in time");
    } else {
        report_failure(task, "the process that was asking the server has died");
    }
    inbox_clear(&inbox);
    loop_remove(&task->source);
    fd_clear(&task->fd);
    g_free(task);
    line->running--;
    line->tasks->running--;
    advance(line);
    return 0;
}

static bool start(Task *task, GError **error)
{
    Tasks *tasks = task->line->tasks;
    pid_t parent = getpid(), pid;
    int pair[2];

    if (tasks->running >= MAX_RUNNING)
        return fail(error, CAUSE_OVERLOAD, "tlshd-fetch is at its limit of %d tasks", MAX_RUNNING);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno(error, errno, "cannot start a task");
    task->fd = pair[0];
    task->since_us = loop_now_us();
    pid = fork();
    if (pid == 0)
        run_in_child(&task->order, pair[1], parent);
    if (pid < 0)
        cause_set_errno(error, errno, "cannot start a task");
    close(pair[1]);
    return pid > 0 && loop_check(sd_event_add_io(tasks->loop, &task->source, task->fd, EPOLLIN,
                                                 on_answer, task),
                                 error);
}

static bool has_room(const Line *line, const Task *task)
{
    return line->running < (task->order.is_urgent ? MAX_RUNNING_IN_LINE : MAX_BACKGROUND_IN_LINE);
}

/* A task waits for twice its timeout at most, so that whoever asked always hears. */
static void give_up_oldest(Line *line)
{
    for (GList *item = line->waiting.head, *next; item; item = next) {
        Task *task = item->data;

        next = item->next;
        if (loop_now_us() - task->since_us <= 2 * SEC * task->order.timeout_s)
            continue;
        g_queue_delete_link(&line->waiting, item);
        report_failure(task, "the request waited too long behind others for the same slow server");
        g_free(task);
    }
}

/* It frees @line if that is left empty. */
static void advance(Line *line)
{
    give_up_oldest(line);
    while (line->waiting.length > 0 && has_room(line, g_queue_peek_head(&line->waiting))) {
        Task *task = g_queue_pop_head(&line->waiting);
        g_autoptr(GError) error = NULL;

        if (start(task, &error)) {
            line->running++;
            line->tasks->running++;
            continue;
        }
        report_failure(task, error->message);
        fd_clear(&task->fd);
        g_free(task);
    }
    if (line->running == 0)
        g_hash_table_remove(line->tasks->lines, line->name);
}

void tasks_add(Tasks *tasks, const char *name, const TaskOrder *order)
{
    Line *line = g_hash_table_lookup(tasks->lines, name);
    Task *task = g_new(Task, 1);

    if (!line) {
        line = g_new(Line, 1);
        *line = (Line){ tasks, g_strdup(name), .waiting = G_QUEUE_INIT };
        g_hash_table_insert(tasks->lines, line->name, line);
    }
    *task = (Task){ *order, line, loop_now_us(), .fd = -1 };
    if (order->is_urgent)
        g_queue_push_head(&line->waiting, task);
    else
        g_queue_push_tail(&line->waiting, task);
    advance(line);
}
