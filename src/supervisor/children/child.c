// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/children/child.h"

#include "base/fd.h"
#include "base/log.h"
#include "ipc/channel.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

struct Child {
    Spawner *spawner;
    ChildKind kind;
    const ChildHandlers *handlers;
    void *owner;
    char *label; /* This is text such as "server worker 812". */
    pid_t pid;   /* This is 0 once reaped. */
    sd_event_source *exit_source;
    Channel *channel;
    int replies;
    uint64_t last_heard_us;
    uint64_t generation; /* This is the generation of the snapshot that it has. */
    bool starting;
    bool dying;
    bool death_explained;
};

/* The daemon's start waits for the others, but a loader reports through its result. */
static bool is_awaited(const Child *child)
{
    return child->starting && child->kind != CHILD_LOADER;
}

static void end_start(Child *child, bool ok)
{
    bool was_awaited = is_awaited(child);

    child->starting = false;
    if (!was_awaited)
        return;
    child->spawner->starting--;
    child->spawner->on_started(child->spawner->owner, ok);
}

static void terminate(Child *child)
{
    if (child->pid && !child->dying)
        kill(child->pid, SIGKILL);
    child->dying = true;
}

void child_kill(Child *child, const char *why)
{
    if (child->dying)
        return;
    if (why)
        log_warning("Replacing %s: %s", child->label, why);
    child->death_explained = true;
    terminate(child);
}

static bool on_message(void *owner, const Message *message)
{
    Child *child = owner;

    if (message->type == MESSAGE_LOG) {
        log_at(CLAMP(((const LogBody *)message->body)->priority, LOG_ERR, LOG_DEBUG), "%s: %.*s",
               child->label, (int)message->tail_size, (const char *)message->tail);
        return true;
    }
    child->last_heard_us = loop_now_us();
    if (message->type != MESSAGE_READY)
        return !child->starting && child->handlers->on_message(child->owner, message);
    if (!child->starting)
        return false;
    log_debug("Started %s", child->label);
    end_start(child, true);
    return true;
}

static void on_broken(void *owner, int errnum)
{
    if (errnum == EPIPE)
        terminate(owner);
    else
        child_kill(owner, errnum == EBADMSG ? "it broke the protocol" : g_strerror(errnum));
}

static int on_exit_event(sd_event_source *source, const siginfo_t *info, void *data)
{
    Child *child = data;

    /* sd-event reaps it when we return. */
    spawner_forget(child->spawner, child->pid);
    child->pid = 0;
    child->dying = true;
    channel_drain(child->channel);
    if (child->death_explained)
        log_debug("Ended %s", child->label);
    else if (info->si_code == CLD_EXITED && info->si_status > EXIT_NOT_EXECUTED)
        log_warning("The %s could not be executed: %s", child->label,
                    g_strerror(info->si_status - EXIT_NOT_EXECUTED));
    else if (info->si_code == CLD_EXITED)
        log_warning("The %s exited with status %d", child->label, info->si_status);
    else
        log_warning("The %s was killed by signal %d (%s)", child->label, info->si_status,
                    strsignal(info->si_status));
    end_start(child, false);
    child->handlers->on_exit(child->owner);
    return 0;
}

static bool make_pair(int *ours, int *theirs, GError **error)
{
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno(error, errno, "cannot start a child process");
    *ours = pair[0];
    *theirs = pair[1];
    return true;
}

static bool start(Child *child, const char *lane, GError **error)
{
    static const ChannelHandlers handlers = { on_message, on_broken };
    sd_event *loop = child->spawner->loop;
    AUTO_FD int ours = -1;
    AUTO_FD int their_channel = -1;
    AUTO_FD int their_replies = -1;

    if (!make_pair(&ours, &their_channel, error) ||
        (child->kind == CHILD_WORKER && !make_pair(&child->replies, &their_replies, error)))
        return false;
    child->pid =
        spawner_run(child->spawner, child->kind, lane, their_channel, their_replies, error);
    if (!child->pid || !loop_check(sd_event_add_child(loop, &child->exit_source, child->pid,
                                                      WEXITED, on_exit_event, child),
                                   error))
        return false;
    child->channel = channel_new(loop, fd_steal(&ours), &handlers, child, error);
    return child->channel != NULL;
}

Child *child_new(Spawner *spawner, ChildKind kind, const char *lane, const ChildHandlers *handlers,
                 void *owner, GError **error)
{
    static const char *const nouns[] = {
        [CHILD_WORKER] = " worker",
        [CHILD_KEY_SIGNER] = "signer",
        [CHILD_TOKEN_SIGNER] = "token signer",
        [CHILD_LOADER] = "loader",
    };
    SetupBody setup = spawner_setup(spawner, kind);
    Child *child = g_new(Child, 1);

    *child = (Child){ spawner, kind, handlers, owner, .replies = -1 };
    if (!start(child, lane, error)) {
        child_free(child);
        return NULL;
    }
    child->label = g_strdup_printf("%s%s %d", lane ? lane : "", nouns[kind], child->pid);
    child->last_heard_us = loop_now_us();
    child->starting = true;
    spawner->starting += is_awaited(child);
    child_send(child, &(Message){ .type = MESSAGE_SETUP, .body = &setup });
    return child;
}

void child_free(Child *child)
{
    if (!child)
        return;
    loop_remove(&child->exit_source);
    /* A driver or a file system can hold a dying process for ever, so it is reaped as an orphan. */
    if (child->pid)
        kill(child->pid, SIGKILL);
    spawner_forget(child->spawner, child->pid);
    child->spawner->starting -= is_awaited(child);
    channel_free(child->channel);
    fd_clear(&child->replies);
    g_free(child->label);
    g_free(child);
}

void child_send(Child *child, const Message *message)
{
    channel_send(child->channel, message);
}

/* A worker makes one call at a time, so only one that misbehaves can fill this socket. */
void child_reply(Child *child, uint64_t call, const Secret *result, const GError *error)
{
    ReplyBody body;
    Message reply = message_reply(&body, call, result, error);
    int sent = message_send(child->replies, &reply, MSG_DONTWAIT);

    if (sent < 0)
        on_broken(child, -sent);
}

void child_refuse(Child *child, uint64_t call, Cause cause, const char *why)
{
    g_autoptr(GError) error = g_error_new_literal(CAUSE_ERROR, (int)cause, why);

    child_reply(child, call, NULL, error);
}

void child_send_snapshot(Child *child, int fd, uint64_t generation)
{
    if (child->generation != generation)
        child_send(child, &(Message){ .type = MESSAGE_SNAPSHOT, .fd = fd });
    child->generation = generation;
}

bool child_is_usable(const Child *child)
{
    return !child->dying;
}

uint64_t child_last_heard_us(const Child *child)
{
    return child->last_heard_us;
}

uint64_t child_silence_us(const Child *child, uint64_t asked_us)
{
    return loop_now_us() - MAX(child->last_heard_us, asked_us);
}
