// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/child.h"

#include "base/fd.h"
#include "base/log.h"
#include "ipc/channel.h"
#include "supervisor/jail.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

struct Spawner {
    Supervisor *supervisor;
    Jail jail;
    char **environment;
    unsigned starting;
    GHashTable *pids; /* of the children that are not reaped yet */
};

/* What a child is started as. */
typedef struct {
    const char *lane; /* a worker's; NULL for a signer */
    bool for_token;
} Purpose;

struct Child {
    Spawner *spawner;
    const ChildHandlers *handlers;
    void *owner;
    char *label; /* as in "server worker 812" */
    pid_t pid;   /* 0 once reaped */
    sd_event_source *exit_source;
    Channel *channel;
    int replies;
    uint64_t last_heard_us;
    bool for_token;
    bool starting;
    bool dying;
    bool death_explained;
};

Spawner *spawner_new(Supervisor *supervisor, GError **error)
{
    static const char *const ours_alone[] = { "NOTIFY_SOCKET", "LISTEN_FDS", "SSLKEYLOGFILE" };
    Spawner *spawner = g_new0(Spawner, 1);

    spawner->supervisor = supervisor;
    spawner->pids = g_hash_table_new(NULL, NULL);
    spawner->environment = g_get_environ();
    for (size_t i = 0; i < G_N_ELEMENTS(ours_alone); i++)
        spawner->environment = g_environ_unsetenv(spawner->environment, ours_alone[i]);
    if (jail_prepare(&spawner->jail, error))
        return spawner;
    spawner_free(spawner);
    return NULL;
}

void spawner_free(Spawner *spawner)
{
    if (!spawner)
        return;
    jail_clear(&spawner->jail);
    g_strfreev(spawner->environment);
    g_hash_table_unref(spawner->pids);
    g_free(spawner);
}

unsigned spawner_starting(const Spawner *spawner)
{
    return spawner->starting;
}

void spawner_reap_orphans(const Spawner *spawner)
{
    for (;;) {
        siginfo_t info = { 0 };

        if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid == 0 ||
            g_hash_table_contains(spawner->pids, GINT_TO_POINTER(info.si_pid)))
            return;
        waitpid(info.si_pid, NULL, WNOHANG);
    }
}

static void end_start(Child *child, bool ok)
{
    if (!child->starting)
        return;
    child->starting = false;
    child->spawner->starting--;
    supervisor_child_started(child->spawner->supervisor, ok);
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
    g_hash_table_remove(child->spawner->pids, GINT_TO_POINTER(child->pid));
    child->pid = 0;
    child->dying = true;
    channel_drain(child->channel);
    if (child->death_explained)
        log_debug("Ended %s", child->label);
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

/* /proc/self/exe is this very version, even after an upgrade has replaced the file. */
static bool spawn(Child *child, Purpose purpose, int channel, int replies, GError **error)
{
    const char *lane = purpose.lane;
    const char *argv[] = { "/proc/self/exe", "tlshd", lane ? "--worker" : "--signer",
                           purpose.for_token ? "token" : lane, NULL };
    const Jail *jail = &child->spawner->jail;
    const int offered[] = { channel, replies, purpose.for_token ? -1 : jail->empty_root,
                            lane ? jail->keylog : -1 };
    int sources[G_N_ELEMENTS(offered)], targets[G_N_ELEMENTS(offered)];
    g_autoptr(GError) cause = NULL;
    size_t count = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(offered); i++) {
        if (offered[i] >= 0) {
            sources[count] = offered[i];
            targets[count++] = FD_CHANNEL + (int)i;
        }
    }
    return g_spawn_async_with_pipes_and_fds(
               NULL, argv, (const char *const *)child->spawner->environment,
               G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_FILE_AND_ARGV_ZERO, NULL, NULL, -1, -1, -1,
               sources, targets, count, &child->pid, NULL, NULL, NULL, &cause) ||
           fail(error, CAUSE_OVERLOAD, "cannot start a child process: %s", cause->message);
}

static bool start(Child *child, Purpose purpose, GError **error)
{
    static const ChannelHandlers handlers = { on_message, on_broken };
    sd_event *loop = child->spawner->supervisor->loop;
    AUTO_FD int ours = -1;
    AUTO_FD int their_channel = -1;
    AUTO_FD int their_replies = -1;

    if (!make_pair(&ours, &their_channel, error) ||
        (purpose.lane && !make_pair(&child->replies, &their_replies, error)) ||
        !spawn(child, purpose, their_channel, their_replies, error) ||
        !loop_check(sd_event_add_child(loop, &child->exit_source, child->pid, WEXITED,
                                       on_exit_event, child),
                    error))
        return false;
    child->channel = channel_new(loop, g_steal_fd(&ours), &handlers, child, error);
    return child->channel != NULL;
}

static Child *create(Spawner *spawner, Purpose purpose, const ChildHandlers *handlers, void *owner,
                     GError **error)
{
    SetupBody setup = spawner->jail.setup;
    Child *child = g_new0(Child, 1);

    child->spawner = spawner;
    child->handlers = handlers;
    child->owner = owner;
    child->replies = -1;
    child->for_token = purpose.for_token;
    if (!start(child, purpose, error)) {
        child_free(child);
        return NULL;
    }
    child->label = purpose.lane ? g_strdup_printf("%s worker %d", purpose.lane, child->pid)
                                : g_strdup_printf("%ssigner %d", purpose.for_token ? "token " : "",
                                                  child->pid);
    child->last_heard_us = loop_now_us();
    child->starting = true;
    spawner->starting++;
    g_hash_table_add(spawner->pids, GINT_TO_POINTER(child->pid));
    setup.keeps_groups = purpose.for_token;
    setup.has_empty_root &= !purpose.for_token;
    child_send(child, &(Message){ .type = MESSAGE_SETUP, .body = &setup });
    return child;
}

Child *child_new(Spawner *spawner, const char *lane, const ChildHandlers *handlers, void *owner,
                 GError **error)
{
    return create(spawner, (Purpose){ .lane = lane }, handlers, owner, error);
}

Child *child_new_token_signer(Spawner *spawner, const ChildHandlers *handlers, void *owner,
                              GError **error)
{
    return create(spawner, (Purpose){ .for_token = true }, handlers, owner, error);
}

void child_free(Child *child)
{
    if (!child)
        return;
    loop_remove(&child->exit_source);
    /* A token's driver can hold a dying process for ever. It is reaped as an orphan instead. */
    if (child->pid && kill(child->pid, SIGKILL) == 0 && !child->for_token)
        waitpid(child->pid, NULL, 0);
    g_hash_table_remove(child->spawner->pids, GINT_TO_POINTER(child->pid));
    child->spawner->starting -= child->starting;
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

bool child_is_usable(const Child *child)
{
    return !child->dying;
}

uint64_t child_last_heard_us(const Child *child)
{
    return child->last_heard_us;
}
