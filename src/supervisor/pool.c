// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/pool.h"

#include "base/log.h"
#include "supervisor/calls.h"
#include "supervisor/request.h"
#include "supervisor/store.h"
#include "supervisor/tokens.h"

#define DEFAULT_MAX_WORKERS 8

/* A lane grows when all its workers hold this many. Handshakes mostly wait, so one is too few. */
#define BUSY_REQUESTS 4

#define IDLE_US (30 * SEC)

struct Pool {
    Supervisor *supervisor;
    GPtrArray *workers; /* which it owns, oldest first */
    unsigned default_max;
};

struct Worker {
    Pool *pool;
    Child *child;
    const char *lane; /* interned */
    GQueue requests;
    unsigned served;
    uint64_t generation; /* of the snapshot that it has */
    bool retiring;
};

/* The lanes that always have a worker. */
static const Terms standing[] = { { .role = ROLE_CLIENT }, { .role = ROLE_SERVER } };

/* DTLS has lanes of its own, since its engines need more than those for TCP are given. */
static const char *lane_for(const Terms *terms)
{
    static const char *const names[2][N_ROLES] = { { "client", "server" },
                                                   { "dtls-client", "dtls-server" } };

    return g_intern_static_string(names[terms->datagram][terms->role]);
}

/* A call for a signature blocks its whole worker, so each set of tokens has lanes of its own. */
static const char *lane_for_request(const Request *request)
{
    g_autoptr(GString) lane = g_string_new(lane_for(&request->terms));

    tokens_name_lane(request->supervisor->tokens, request, lane);
    return g_intern_string(lane->str);
}

static void worker_free(void *data)
{
    Worker *worker = data;

    child_free(worker->child);
    g_free(worker);
}

Child *worker_child(const Worker *worker)
{
    return worker->child;
}

static bool takes_requests(const Worker *worker, const char *lane)
{
    return worker->lane == lane && !worker->retiring && child_is_usable(worker->child);
}

static void end_if_retired(Worker *worker)
{
    if (worker->retiring && worker->requests.length == 0)
        child_kill(worker->child, NULL);
}

/* NULL for a request that has ended meanwhile, or that was never this worker's. */
static Request *held_request(const Worker *worker, uint64_t id)
{
    Request *request = g_hash_table_lookup(worker->pool->supervisor->requests, &id);

    return request && request->worker == worker ? request : NULL;
}

static bool on_verdict(const Worker *worker, const Message *message)
{
    VerdictBody *verdict = message->body;
    Request *request = held_request(worker, verdict->request);

    if (!outcome_sanitize(&verdict->outcome))
        return false;
    return !request || request_take_verdict(request, message);
}

static bool on_message(void *owner, const Message *message)
{
    Worker *worker = owner;

    switch (message->type) {
    case MESSAGE_VERDICT:
        return on_verdict(worker, message);
    case MESSAGE_SIGN_CALL:
        return calls_sign(worker->child,
                          held_request(worker, ((SignCallBody *)message->body)->request), message);
    case MESSAGE_KEY_CALL:
        return calls_give_key(
            worker->child, held_request(worker, ((KeyCallBody *)message->body)->request), message);
    case MESSAGE_PSK_CALL:
        return calls_find_psk(
            worker->child, held_request(worker, ((PskCallBody *)message->body)->request), message);
    default:
        return false;
    }
}

static void on_worker_exit(void *owner)
{
    Worker *worker = owner;

    while (worker->requests.head)
        request_failf(worker->requests.head->data, CAUSE_CHILD_DIED,
                      "the worker that held it ended");
    g_ptr_array_remove(worker->pool->workers, worker);
}

static Worker *add_worker(Pool *pool, const char *lane, GError **error)
{
    static const ChildHandlers handlers = { on_message, on_worker_exit };
    g_autofree Worker *worker = g_new0(Worker, 1);

    worker->pool = pool;
    worker->lane = lane;
    worker->child = child_new(pool->supervisor->spawner, lane, &handlers, worker, error);
    if (!worker->child)
        return NULL;
    g_ptr_array_add(pool->workers, worker);
    return g_steal_pointer(&worker);
}

/* The lane's least loaded worker, the oldest among equals; or NULL. */
static Worker *least_loaded(const Pool *pool, const char *lane, unsigned *count)
{
    Worker *best = NULL;

    *count = 0;
    for (unsigned i = 0; i < pool->workers->len; i++) {
        Worker *worker = pool->workers->pdata[i];

        if (!takes_requests(worker, lane))
            continue;
        ++*count;
        if (!best || worker->requests.length < best->requests.length)
            best = worker;
    }
    return best;
}

static Worker *choose_worker(Pool *pool, const char *lane, const Config *config, GError **error)
{
    unsigned count, max = config->max_workers ? config->max_workers : pool->default_max;
    Worker *best = least_loaded(pool, lane, &count);
    Worker *added;

    if (!best)
        return add_worker(pool, lane, error);
    if (best->requests.length < BUSY_REQUESTS || count >= max)
        return best;
    added = add_worker(pool, lane, NULL);
    return added ? added : best;
}

bool pool_assign(Pool *pool, Request *request, const Message *job, GError **error)
{
    const Store *store = pool->supervisor->store;
    const Config *config = store->snapshot->config;
    Worker *worker = choose_worker(pool, lane_for_request(request), config, error);

    if (!worker)
        return false;
    if (worker->generation != store->generation) {
        child_send(worker->child, &(Message){ .type = MESSAGE_SNAPSHOT, .fd = store->exported_fd });
        worker->generation = store->generation;
    }
    request->worker = worker;
    request->worker_link.data = request;
    g_queue_push_tail_link(&worker->requests, &request->worker_link);
    worker->retiring = ++worker->served >= config->worker_handshakes;
    child_send(worker->child, job);
    return true;
}

/* A worker that waits for a signature reads nothing else, and no signature will reach it now. */
static void cancel_job(const Worker *worker, const Request *request)
{
    CancelBody body = { request->id };

    if (request->awaited_call) {
        g_autoptr(GError) error =
            g_error_new_literal(CAUSE_ERROR, CAUSE_TIMEOUT, "the request has ended");

        child_reply(worker->child, request->awaited_call, NULL, error);
    }
    child_send(worker->child, &(Message){ .type = MESSAGE_CANCEL, .body = &body });
}

void pool_release(Request *request, bool cancel)
{
    Worker *worker = g_steal_pointer(&request->worker);

    if (!worker)
        return;
    g_queue_unlink(&worker->requests, &request->worker_link);
    if (cancel && child_is_usable(worker->child))
        cancel_job(worker, request);
    end_if_retired(worker);
}

bool pool_start(Pool *pool, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(standing); i++) {
        const char *lane = lane_for(&standing[i]);
        unsigned count;

        if (!least_loaded(pool, lane, &count) && !add_worker(pool, lane, error))
            return false;
    }
    return true;
}

static bool is_needed_when_idle(const Worker *worker)
{
    unsigned count;

    for (size_t i = 0; i < G_N_ELEMENTS(standing); i++) {
        if (worker->lane == lane_for(&standing[i]))
            return least_loaded(worker->pool, worker->lane, &count) == worker;
    }
    return false;
}

void pool_tend(Pool *pool)
{
    g_autoptr(GError) error = NULL;

    for (unsigned i = 0; i < pool->workers->len; i++) {
        Worker *worker = pool->workers->pdata[i];

        if (worker->requests.length == 0 &&
            loop_now_us() > child_last_heard_us(worker->child) + IDLE_US &&
            !is_needed_when_idle(worker))
            child_kill(worker->child, NULL);
    }
    if (!pool_start(pool, &error))
        log_warning("%s", error->message);
}

void pool_renew(Pool *pool)
{
    /* Those that start the daemon have only just read everything. */
    for (unsigned i = 0; pool->supervisor->listener && i < pool->workers->len; i++) {
        Worker *worker = pool->workers->pdata[i];

        worker->retiring = true;
        end_if_retired(worker);
    }
}

Pool *pool_new(Supervisor *supervisor)
{
    Pool *pool = g_new(Pool, 1);

    pool->supervisor = supervisor;
    pool->workers = g_ptr_array_new_with_free_func(worker_free);
    pool->default_max = MIN(g_get_num_processors(), DEFAULT_MAX_WORKERS);
    return pool;
}

void pool_free(Pool *pool)
{
    g_ptr_array_unref(pool->workers);
    g_free(pool);
}
