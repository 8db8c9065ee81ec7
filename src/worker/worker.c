// SPDX-License-Identifier: GPL-2.0-or-later
/* Starts a worker, and handles each message from the supervisor. */
#include "worker/worker.h"

#include "base/fd.h"
#include "base/log.h"
#include "ipc/sealed.h"
#include "sandbox/startup.h"
#include "tls/dtls_engines.h"
#include "tls/session/system_priority.h"
#include "worker/job.h"
#include "worker/recheck.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* From level 9 on, GnuTLS prints keys. */
#define MAX_TLS_DEBUG 8

typedef struct {
    Jobs *jobs;
    Context *context; /* New jobs use this. */
    SetupBody setup;
    Inbox inbox;
} WorkerState;

static void log_from_gnutls(int level, const char *text)
{
    log_info("GnuTLS <%d>: %.*s", level, (int)strcspn(text, "\n"), text);
}

/* Without this, GnuTLS would let a peer's bad records add lines to the log, at any level. */
static void audit_from_gnutls(gnutls_session_t tls, const char *text)
{
    log_debug("GnuTLS: %.*s", (int)strcspn(text, "\n"), text);
}

/* It writes in place, so that no other copy of a secret is left to wipe. */
static void append_hex(GString *line, const gnutls_datum_t *bytes)
{
    g_string_append_c(line, ' ');
    for (unsigned i = 0; i < bytes->size; i++)
        g_string_append_printf(line, "%02x", bytes->data[i]);
}

/* GnuTLS would open SSLKEYLOGFILE itself, which the sandbox forbids. */
static void log_key(const char *label, const gnutls_datum_t *client_random,
                    const gnutls_datum_t *secret)
{
    g_autoptr(GString) line = g_string_sized_new(511);

    g_string_append(line, label);
    append_hex(line, client_random);
    append_hex(line, secret);
    g_string_append_c(line, '\n');
    if (write(FD_KEYLOG, line->str, line->len) < 0)
        log_warning("cannot write to SSLKEYLOGFILE: %s", g_strerror(errno));
    explicit_bzero(line->str, line->len);
}

static void take_snapshot(WorkerState *worker, int fd)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) bytes = sealed_map(fd, &error);
    g_autoptr(Snapshot) snapshot = NULL;

    /* Going on would judge peers by rules that no longer hold. */
    if (!bytes)
        g_error("%s", error->message);
    snapshot = snapshot_import(bytes, NULL);
    g_clear_pointer(&worker->context, context_unref);
    worker->context = context_new(snapshot, worker->setup.has_keylog ? log_key : NULL);
    log_set_debug(snapshot->config->loglevel > 0);
    gnutls_global_set_log_level((int)MIN(snapshot->config->tls_debug, MAX_TLS_DEBUG));
}

static void dispatch(WorkerState *worker, const Message *message)
{
    switch (message->type) {
    case MESSAGE_SNAPSHOT:
        take_snapshot(worker, message->fd);
        break;
    case MESSAGE_JOB:
        jobs_start(worker->jobs, worker->context, message, fd_steal(&worker->inbox.fd));
        break;
    case MESSAGE_ANSWER:
        jobs_take_answer(worker->jobs, message);
        break;
    case MESSAGE_CANCEL:
        jobs_remove(worker->jobs, ((const CancelBody *)message->body)->request);
        break;
    case MESSAGE_RECHECK:
        recheck_answer(worker->context->snapshot, message);
        break;
    default:
        g_error("unexpected message %u", message->type);
    }
}

static int on_channel(sd_event_source *source, int fd, uint32_t events, void *data)
{
    WorkerState *worker = data;
    Message message;
    int result = message_receive(fd, &worker->inbox, &message, MSG_DONTWAIT);

    if (result == 0)
        dispatch(worker, &message);
    inbox_clear(&worker->inbox);
    if (result < 0 && result != -EAGAIN)
        return sd_event_exit(sd_event_source_get_event(source),
                             result == -EPIPE ? EXIT_SUCCESS : EXIT_FAILURE);
    return 0;
}

int worker_main(const char *lane)
{
    bool datagram = lane && g_str_has_prefix(lane, "dtls-");
    g_autoptr(sd_event) loop = NULL;
    static WorkerState worker;

    if (sd_event_new(&loop) < 0)
        return EXIT_FAILURE;
    system_priority_load();
    if (datagram)
        dtls_prepare();
    startup_child(datagram ? SANDBOX_DTLS_WORKER : SANDBOX_WORKER, &worker.inbox, &worker.setup);
    gnutls_global_set_log_function(log_from_gnutls);
    gnutls_global_set_audit_log_function(audit_from_gnutls);
    worker.jobs = jobs_new(loop);
    if (sd_event_add_io(loop, NULL, FD_CHANNEL, EPOLLIN, on_channel, &worker) < 0)
        return EXIT_FAILURE;
    return sd_event_loop(loop) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
