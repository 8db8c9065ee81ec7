// SPDX-License-Identifier: GPL-2.0-or-later
/* Drives each session from the event loop, installs its keys, and sends its result. */
#include "worker/job.h"

#include "base/fd.h"
#include "base/text.h"
#include "kernel/kdtls.h"
#include "kernel/ktls.h"
#include "sandbox/startup.h"
#include "tls/handshake.h"
#include "tls/session/padding.h"
#include "tls/session/session.h"
#include "worker/calls.h"
#include "worker/dtls_hellos.h"

#include <malloc.h>
#include <sys/utsname.h>

/*
 * The sunrpc client replaces its socket's callbacks, so neither a reset nor room to write wakes
 * epoll. Such sockets are tried again at this interval.
 */
#define RETRY_US (100 * MSEC)

/* Once this many jobs have run at the same time, their memory is returned to the system. */
#define STORM_JOBS 16

struct Jobs {
    sd_event *loop;
    GHashTable *running; /* This maps a request's id to its Job, which it owns. */
    /* This is the most jobs that have run at once since memory was last given back. */
    unsigned peak;
    struct utsname kernel;
};

typedef struct {
    Jobs *jobs;
    CallContext call_context;
    int fd;
    Session *session;
    sd_event_source *io;
    sd_event_source *timer;
} Job;

static void job_free(void *data)
{
    Job *job = data;

    /* The kernel keeps the file open, so closing would not take it out of epoll. */
    loop_remove(&job->io);
    loop_remove(&job->timer);
    session_free(job->session);
    fd_clear(&job->fd);
    g_free(job);
}

Jobs *jobs_new(sd_event *loop)
{
    Jobs *jobs = g_new0(Jobs, 1);

    /* A failure leaves the release empty, which counts as unsafe. */
    uname(&jobs->kernel);
    jobs->loop = loop;
    jobs->running = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, job_free);
    return jobs;
}

void jobs_remove(Jobs *jobs, uint64_t request)
{
    jobs->peak = MAX(jobs->peak, g_hash_table_size(jobs->running));
    g_hash_table_remove(jobs->running, &request);
    /* glibc would keep a storm's memory for as long as anything lies above it. */
    if (jobs->peak >= STORM_JOBS && g_hash_table_size(jobs->running) <= jobs->peak / 8) {
#if HAVE_MALLOC_TRIM
        malloc_trim(0);
#endif
        jobs->peak = 0;
    }
}

static void describe_peer(const Session *session, ResultBody *body)
{
    const Verdict *verdict = session->verdict;

    verdict_get_expiry(verdict, &body->expires, &body->notice);
    body->issuers = verdict->issuers;
    body->stapled_until = session->stapled_until;
    if (verdict->ocsp)
        body->ocsp = ocsp_check_subject(verdict->ocsp, verdict->profile);
}

/* Frees @job. The socket is closed first: once the result is sent, it is the consumer's alone. */
static void conclude(Job *job)
{
    const Session *session = job->session;
    ResultBody result = { .request = job->call_context.request, .outcome = session->outcome };
    g_autoptr(GByteArray) chain = NULL;

    if (result.outcome.certified) {
        chain = g_byte_array_ref(session->peer->packed);
        describe_peer(session, &result);
    }
    if (result.outcome.cause == CAUSE_NONE && session->identity) {
        result.local_expires = session->identity->identity->expires;
        result.local_kind = session->identity_ref.kind;
    }
    jobs_remove(job->jobs, result.request);
    send_to_supervisor(&(Message){ .type = MESSAGE_RESULT,
                                   .body = &result,
                                   .tail = chain ? chain->data : NULL,
                                   .tail_size = chain ? chain->len : 0 });
}

static bool apply_padding(Job *job, GError **error)
{
    Outcome *outcome = &job->session->outcome;
    const char *release = job->jobs->kernel.release;

    if (!padding_expect_none(job->session))
        return true;
    if (padding_kernel_is_safe(release))
        return ktls_expect_no_padding(job->fd, error);
    if (job->session->profile->expect_no_padding == EXPECT_NO_PADDING_YES && !*outcome->detail)
        g_snprintf(outcome->detail, sizeof(outcome->detail),
                   "tls.expect_no_padding is ignored, since Linux %s may corrupt data with it",
                   release);
    return true;
}

static void install_keys(Job *job, const TrafficKeys *keys)
{
    Outcome *outcome = &job->session->outcome;
    bool datagram = job->session->params.datagram;
    GError *error = NULL;
    bool installed = datagram ? kdtls_install(job->fd, &job->session->params, outcome, keys, &error)
                              : ktls_install(job->fd, keys, &error);

    if (!installed || !apply_padding(job, &error))
        session_fail(job->session, error);
    else if (!datagram && keys->max_payload && !ktls_limit_payload(job->fd, keys->max_payload) &&
             !*outcome->detail)
        g_snprintf(
            outcome->detail, sizeof(outcome->detail),
            "the peer accepts records of at most %u bytes, and this kernel cannot limit their size",
            keys->max_payload);
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *job);
static int on_timer(sd_event_source *source, uint64_t now_us, void *job);

static bool wait_for(Job *job, Step step, GError **error)
{
    const Session *session = job->session;
    uint64_t wake_us = session->params.deadline_us;
    uint32_t events = 0;

    if (step == STEP_WRITE)
        events = EPOLLOUT;
    else if (step == STEP_READ)
        events = EPOLLIN;

    if (session->wake_us)
        wake_us = MIN(wake_us, session->wake_us);
    if (session->params.role == ROLE_CLIENT && session->params.mode != MODE_PSK)
        wake_us = MIN(wake_us, loop_now_us() + RETRY_US);

    if (job->timer)
        loop_set_timer(job->timer, step == STEP_ANSWER ? session->params.deadline_us : wake_us);
    else if (!loop_add_timer(job->jobs->loop, &job->timer, wake_us, on_timer, job, error))
        return false;

    /* A socket that has been reset is always ready, whatever we ask for. */
    if (step == STEP_ANSWER) {
        loop_remove(&job->io);
        return true;
    }
    if (job->io)
        return session->params.datagram ||
               loop_check(sd_event_source_set_io_events(job->io, events), error);
    /* Its error queue, or a shutdown, keeps a UDP socket ready with nothing to read. */
    if (session->params.datagram)
        events |= EPOLLET;
    return loop_check(sd_event_add_io(job->jobs->loop, &job->io, job->fd, events, on_io, job),
                      error);
}

static void advance(Job *job)
{
    g_auto(TrafficKeys) keys = { 0 };
    GError *error = NULL;
    Step step;

    /*
     * Past the deadline the consumer shuts the socket down, which must not be blamed on the peer.
     */
    if (loop_now_us() >= job->session->params.deadline_us) {
        session_time_out(job->session);
        conclude(job);
        return;
    }
    step = handshake_step(job->session, &keys);
    if (step == STEP_DONE) {
        install_keys(job, &keys);
    } else if (step != STEP_FAILED) {
        if (wait_for(job, step, &error))
            return;
        session_fail(job->session, error);
    }
    conclude(job);
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *job)
{
    advance(job);
    return 0;
}

static int on_timer(sd_event_source *source, uint64_t now_us, void *job)
{
    advance(job);
    return 0;
}

static void take_credentials(Session *session, const Message *message)
{
    const JobBody *body = message->body;
    g_autoptr(GBytes) chain = NULL;

    if (body->has_ticket_key)
        session->ticket_key = secret_new(body->ticket_key, sizeof(body->ticket_key));
    session->may_resume = body->has_ticket_key || body->params.role == ROLE_CLIENT;
    if (message->tail_size == 0)
        return;
    if (body->params.mode == MODE_PSK) {
        session->psk = secret_new(message->tail, message->tail_size);
        TEXT_SET(session->outcome.identity, body->psk_identity);
        return;
    }
    chain = g_bytes_new(message->tail, message->tail_size);
    session->request_identity = credential_new_identity(
        "the request's keys", g_variant_new_from_bytes(G_VARIANT_TYPE(CHAIN_TYPE), chain, true),
        NULL);
}

void jobs_start(Jobs *jobs, Context *context, const Message *message, int fd)
{
    const JobBody *body = message->body;
    Job *job;

    if (body->params.listener == LISTENER_GREET) {
        dtls_hellos_answer(context, body, fd);
        return;
    }
    job = g_new0(Job, 1);
    job->jobs = jobs;
    job->fd = fd;
    job->session = session_new(context, &body->params, fd, &calls_hooks, &job->call_context);
    job->call_context = (CallContext){ body->request, body->params.deadline_us, job->session };
    job->session->never_pads = true;
    take_credentials(job->session, message);
    g_hash_table_insert(jobs->running, &job->call_context.request, job);
    if (fd >= 0) {
        advance(job);
        return;
    }
    session_failf(job->session, CAUSE_OVERLOAD, "the worker is out of file descriptors");
    conclude(job);
}

void jobs_take_answer(Jobs *jobs, const Message *message)
{
    const AnswerBody *body = message->body;
    Job *job = g_hash_table_lookup(jobs->running, &body->id);
    g_autoptr(GError) error = message_answer_error(body);

    if (!job)
        return;
    session_take_answer(job->session, (Cursor){ message->tail, message->tail_size }, error);
    advance(job);
}
