// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/requests/request.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/text.h"
#include "kernel/kdtls.h"
#include "kernel/ktls.h"
#include "kernel/socket.h"
#include "supervisor/connections/connections.h"
#include "supervisor/connections/recheck_call.h"
#include "supervisor/requests/handshake_log.h"
#include "supervisor/signing/tokens.h"
#include "supervisor/stats.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

/* These are sunrpc's own timeouts, which it does not send us. */
#define CLIENT_TIMEOUT_MS 10000
#define SERVER_TIMEOUT_MS 5000

/* Our deadline comes this much before the consumer's, so that it hears the reason from us. */
#define MARGIN_US (200 * MSEC)

/* A worker may take this long after a deadline to report that it has timed out. */
#define GRACE_US (2 * SEC)

/* A request waits this long for a changed file to load. Then it uses the last good version. */
#define FRESH_US (2 * SEC)

/* Some failures are reported only when the request is this old; see must_not_fail_early(). */
#define PACE_US SEC

/* A server's reset is given this long to follow its alert or its close. */
#define RESET_US (250 * MSEC)

/* nfsd takes any peer id but 0 to mean mTLS, and looks nothing up. No key's serial is below 3. */
#define PEER_ID_CERTIFIED 1

Request *request_find(const Supervisor *supervisor, uint64_t id)
{
    return g_hash_table_lookup(supervisor->requests, &id);
}

/* The kernel finds a request by its socket, so one netlink connection serves every namespace. */
static void send_done(Request *request, int32_t peer_id)
{
    int result = upcall_done(request->supervisor->upcall, request->fd, request->status, peer_id);

    if (result < 0)
        log_warning("The kernel did not take the result for %s: %s",
                    address_text(&request->params.peer).text, g_strerror(-result));
}

static void request_free(Request *request)
{
    g_hash_table_remove(request->supervisor->requests, &request->id);
    admission_leave(request->supervisor->admission, &request->admission);
    loader_cancel(&request->fresh);
    lookups_cancel(&request->lookup);
    loop_remove(&request->timer);
    fd_clear(&request->fd);
    g_clear_pointer(&request->snapshot, snapshot_unref);
    request_keys_clear(&request->keys);
    g_free(request);
}

static int32_t peer_id(const Request *request, const Outcome *outcome)
{
    if (outcome->cause != CAUSE_NONE)
        return 0;
    if (request->params.mode == MODE_PSK)
        return request->keys.psk;
    return outcome->certified ? PEER_ID_CERTIFIED : 0;
}

/*
 * The NFS client retries a timeout at once. It also keeps our result where it keeps the socket's
 * error, so a reset that follows the server's alert can turn a failure into success, after which it
 * spins on the dead socket (xs_wake_error).
 *
 * The NVMe target arms its timer only after it has made the request: a failure that overtakes that
 * frees the queue first, and the kernel crashes.
 */
static bool must_not_fail_early(const Request *request)
{
    const HandshakeParams *params = &request->params;

    if (request->status == 0)
        return false;
    if (params->role == ROLE_CLIENT)
        return params->mode != MODE_PSK && (request->status == ETIMEDOUT || !params->datagram);
    return params->mode == MODE_PSK && !params->datagram;
}

/* Returns when the kernel may hear the result, or 0 for at once. */
static uint64_t release_time_us(const Request *request, uint64_t now_us)
{
    uint64_t release_us = request->accepted_us + PACE_US;

    if (!must_not_fail_early(request) || !request->timer || request->supervisor->is_stopping)
        return 0;
    if (request->params.role == ROLE_CLIENT && !request->params.datagram)
        release_us = MAX(release_us, MIN(now_us + RESET_US, request->params.deadline_us));
    return release_us > now_us ? release_us : 0;
}

static void conclude(Request *request, const Outcome *outcome)
{
    uint64_t now_us = loop_now_us(), duration_us = now_us - request->accepted_us;
    uint64_t release_us;

    request->concluded = true;
    loader_cancel(&request->fresh);
    lookups_cancel(&request->lookup);
    request->status = cause_info(outcome->cause)->status;
    /* Closing on unread data sends a reset, which ktls-utils' clients take as final. */
    if (request->status && request->params.role == ROLE_SERVER && !request->params.datagram)
        shutdown(request->fd, SHUT_WR);

    release_us = release_time_us(request, now_us);
    if (release_us)
        loop_set_timer(request->timer, release_us);
    else
        send_done(request, peer_id(request, outcome));
    stats_handshake(request->supervisor->stats, &request->params, outcome, duration_us);
    handshake_log_add(request->supervisor->handshake_log, &request->params, outcome, duration_us);
    if (!release_us)
        request_free(request);
}

static void fail_with(Request *request, const GError *error)
{
    Outcome outcome = { 0 };

    outcome_set_error(&outcome, error);
    TEXT_SET(outcome.identity, request->keys.psk_identity);
    pool_release(&request->assignment, true);
    conclude(request, &outcome);
}

void request_fail(Request *request, Cause cause, const char *why)
{
    g_autoptr(GError) error = g_error_new_literal(CAUSE_ERROR, (int)cause, why);

    fail_with(request, error);
}

/* If the files changed while the handshake ran, the connection is due for a recheck at once. */
static void record_connection(const Request *request, const Message *result)
{
    int32_t key = request->keys.request_identity ? request->upcall.certificate : request->keys.psk;
    Connection *connection = connections_record(request->supervisor->connections, request->fd,
                                                &request->params, result, key);

    connection->listed_by = recheck_allow_list(request->snapshot->config, connection);
    rechecker_note_judged(connection, request->generation, request->accepted_us,
                          ((const ResultBody *)result->body)->issuers);
}

/*
 * Answering a listener's hellos is not a handshake. Only a sender that was turned away is logged
 * and counted.
 */
static void conclude_greeting(Request *request, const ResultBody *result)
{
    Supervisor *supervisor = request->supervisor;

    pool_release(&request->assignment, false);
    send_done(request, 0);
    if (result->outcome.cause != CAUSE_NONE) {
        request->params.peer = result->sender;
        stats_handshake(supervisor->stats, &request->params, &result->outcome, 0);
        handshake_log_add(supervisor->handshake_log, &request->params, &result->outcome, 0);
    }
    request_free(request);
}

bool request_take_result(Request *request, const Message *result)
{
    const Outcome *outcome = &((const ResultBody *)result->body)->outcome;

    if (request->params.listener == LISTENER_GREET) {
        conclude_greeting(request, result->body);
        return true;
    }
    if (outcome->cause == CAUSE_NONE && request->params.mode == MODE_PSK &&
        (!request->keys.psk || g_strcmp0(outcome->identity, request->keys.psk_identity) != 0))
        return false;
    /* Without its chain, a connection could never be revoked. */
    if (outcome->cause == CAUSE_NONE && outcome->certified && result->tail_size == 0)
        return false;
    /*
     * CRLs do not apply to a peer that DANE accepted, so a worker may claim DANE only if we gave it
     * TLSA records.
     */
    if (outcome->by_dane && !request->has_tlsa)
        return false;
    /* This comes before DONE, so that a crash leaves no live connection unrecorded. */
    if (outcome->cause == CAUSE_NONE)
        record_connection(request, result);
    pool_release(&request->assignment, false);
    conclude(request, outcome);
    return true;
}

static void end_now(Request *request, Cause cause, const char *why)
{
    if (request->concluded) {
        send_done(request, 0);
        request_free(request);
    } else {
        request_fail(request, cause, why);
    }
}

static int on_timer(sd_event_source *source, uint64_t now_us, void *data)
{
    Request *request = data;
    Child *worker = request->assignment.worker ? worker_child(request->assignment.worker) : NULL;

    /* A worker that has spoken since the deadline is only behind, and not stuck. */
    if (worker && child_last_heard_us(worker) < request->params.deadline_us)
        child_kill(worker, "it does not answer");
    end_now(request, CAUSE_TIMEOUT, "timed out: the worker that held it did not answer");
    return 0;
}

void request_stop_all(Supervisor *supervisor)
{
    g_autoptr(GList) all = g_hash_table_get_values(supervisor->requests);

    for (GList *item = all; item; item = item->next)
        end_now(item->data, CAUSE_STOPPING, "tlshd is stopping");
}

static uint64_t time_allowed_us(const UpcallRequest *upcall)
{
    uint32_t fallback_ms = upcall->role == ROLE_CLIENT ? CLIENT_TIMEOUT_MS : SERVER_TIMEOUT_MS;
    uint64_t timeout_us = (upcall->timeout_ms ? upcall->timeout_ms : fallback_ms) * MSEC;

    return timeout_us - MIN(MARGIN_US, timeout_us / 10);
}

/*
 * Admits @request. If a limit is reached, older requests are dropped to make room. A request whose
 * DONE is delayed still holds a descriptor, so the next pass selects it again and sends DONE at
 * once. Overload therefore overrides must_not_fail_early().
 */
static bool admit(Request *request, GError **error)
{
    Admission *admission = request->supervisor->admission;
    const Config *config = request->supervisor->loader->snapshot->config;
    const char *why = NULL;
    Request *shed;

    admission_enter(admission, &request->admission, &request->params, request);
    while ((shed = admission_excess(admission, &request->admission, config, &why))) {
        g_autofree char *text = NULL;

        if (shed == request)
            return fail(error, CAUSE_OVERLOAD, "%s", why);
        text = g_strconcat("dropped to make room: ", why, NULL);
        end_now(shed, CAUSE_OVERLOAD, text);
    }
    return true;
}

Credential *request_signing_identity(const Request *request, uint32_t profile_index, uint32_t kind)
{
    const Config *config = request->snapshot->config;
    const HandshakeParams *params = &request->params;
    const Profile *profile;
    Credential *identity;

    if (params->mode == MODE_PSK || (params->mode == MODE_UNAUTH && params->role == ROLE_CLIENT) ||
        params->listener == LISTENER_GREET)
        return NULL;
    if (request->keys.request_identity)
        return request->keys.request_identity;
    if (profile_index >= config->profiles->len || kind >= N_IDENTITIES)
        return NULL;
    profile = config->profiles->pdata[profile_index];
    identity = snapshot_credential(request->snapshot, profile, SLOT_IDENTITY + kind);
    if (config_profile_is_possible(config, params, profile) && identity && identity->data)
        return identity;
    return NULL;
}

static bool may_need_token(const Request *request, const char *login)
{
    for (unsigned profile = 0; profile < request->snapshot->config->profiles->len; profile++) {
        for (unsigned kind = 0; kind < N_IDENTITIES; kind++) {
            const Credential *identity = request_signing_identity(request, profile, kind);

            if (identity && identity->token && g_str_equal(identity->token->login, login))
                return true;
        }
    }
    return false;
}

/* A call for a signature blocks its whole worker, so each set of tokens has lanes of its own. */
static GString *choose_lane(const Request *request)
{
    GString *lane = g_string_new(pool_lane(&request->params));
    const char *login;

    if (request->params.listener != LISTENER_NONE)
        return lane;
    for (unsigned i = 0; (login = tokens_login(request->supervisor->tokens, i)); i++) {
        if (may_need_token(request, login))
            g_string_append_printf(lane, "-token%u", i + 1);
    }
    return lane;
}

static void give_ticket_key(const Request *request, JobBody *body)
{
    const TicketKey *key = &request->supervisor->ticket_key;
    const HandshakeParams *params = &request->params;

    body->has_ticket_key =
        key->usable && params->role == ROLE_SERVER && params->mode != MODE_PSK && !params->datagram;
    if (body->has_ticket_key)
        memcpy(body->ticket_key, key->bytes, sizeof(body->ticket_key));
}

static bool dispatch(Request *request, GError **error)
{
    JobBody body = { .request = request->id, .params = request->params };
    Message job = { .type = MESSAGE_JOB, .body = &body, .fd = request->fd };
    g_autoptr(Secret) credentials = NULL;
    g_autoptr(GString) lane = NULL;
    bool assigned;

    if (!request_keys_load(&request->keys, &request->upcall, &credentials, error))
        return false;
    if (credentials) {
        job.tail = credentials->data;
        job.tail_size = credentials->size;
    }
    TEXT_SET(body.psk_identity, request->keys.psk_identity);
    give_ticket_key(request, &body);
    lane = choose_lane(request);
    assigned = pool_assign(request->supervisor->pool, lane->str, &job, &request->assignment, error);
    explicit_bzero(body.ticket_key, sizeof(body.ticket_key));
    return assigned;
}

static void on_fresh(void *owner)
{
    Request *request = owner;
    Supervisor *supervisor = request->supervisor;
    g_autoptr(GError) error = NULL;

    request->snapshot = snapshot_ref(supervisor->loader->snapshot);
    request->generation = supervisor->loader->generation;
    request->keys =
        (RequestKeys){ .where = { supervisor->keyrings, request->snapshot->config->keyrings,
                                  request->upcall.keyring } };
    if (!dispatch(request, &error))
        fail_with(request, error);
}

static bool begin(Request *request, GError **error)
{
    const UpcallRequest *upcall = &request->upcall;
    Supervisor *supervisor = request->supervisor;

    if (!loop_add_timer(supervisor->loop, &request->timer, request->params.deadline_us + GRACE_US,
                        on_timer, request, error) ||
        !socket_inspect(request->fd, &request->params, error))
        return false;
    if (!upcall->understood)
        return fail(
            error, CAUSE_UNSUPPORTED,
            "the request has a role or mode that tlshd does not know, or a peer name over %d bytes",
            PEER_NAME_SIZE - 1);
    /* A listener has one greeting at a time, so those need no limit. */
    if (request->params.listener != LISTENER_GREET &&
        (!(request->params.datagram ? kdtls_check : ktls_attach)(request->fd, error) ||
         !admit(request, error)))
        return false;
    request->fresh = (LoaderWait){ .done = on_fresh, .owner = request };
    loader_await(supervisor->loader, &request->fresh, &request->params,
                 request->accepted_us + MIN(FRESH_US, time_allowed_us(upcall) / 2));
    return true;
}

void request_start(Supervisor *supervisor, const UpcallRequest *upcall, const char *netns)
{
    Request *request = g_new0(Request, 1);
    g_autoptr(GError) error = NULL;

    request->supervisor = supervisor;
    request->id = ++supervisor->last_request_id;
    request->upcall = *upcall;
    request->fd = upcall->fd;
    request->accepted_us = loop_now_us();
    request->params.role = upcall->role;
    request->params.mode = upcall->mode;
    request->params.deadline_us = request->accepted_us + time_allowed_us(upcall);
    TEXT_SET(request->params.peer_name, upcall->peer_name);
    TEXT_SET(request->params.netns, netns);
    g_hash_table_insert(supervisor->requests, &request->id, request);
    if (!begin(request, &error))
        fail_with(request, error);
}
