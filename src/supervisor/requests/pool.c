// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/requests/pool.h"

#include "base/log.h"

#define DEFAULT_MAX_WORKERS 8

/*
 * A lane grows when all its workers hold this many requests. Handshakes mostly wait, so one is too
 * few.
 */
#define BUSY_REQUESTS 4

#define IDLE_US (30 * SEC)

struct Pool {
    Spawner *spawner;
    const Loader *loader;
    const PoolHandlers *handlers;
    void *owner;
    GPtrArray *workers; /* It owns these Workers. The oldest comes first. */
    unsigned default_max;
};

struct Worker {
    Pool *pool;
    Child *child;
    const char *lane; /* This string is interned. */
    GQueue requests;  /* The elements are Assignment. */
    unsigned served;
    bool retiring;
};

/* These lanes always have a worker. */
static const HandshakeParams standing[] = { { .role = ROLE_CLIENT }, { .role = ROLE_SERVER } };

/* NSS takes only the cookies that its own process has made, so this lane has one worker. */
#define LISTENER_LANE "dtls-listener"

/* DTLS has lanes of its own, since its engines need more than those for TCP are given. */
const char *pool_lane(const HandshakeParams *params)
{
    static const char *const names[2][N_ROLES] = { { "client", "server" },
                                                   { "dtls-client", "dtls-server" } };

    if (params->listener != LISTENER_NONE)
        return g_intern_static_string(LISTENER_LANE);
    return g_intern_static_string(names[params->datagram][params->role]);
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

static bool on_message(void *owner, const Message *message)
{
    const Worker *worker = owner;

    return worker->pool->handlers->on_message(worker->pool->owner, worker, message);
}

static void on_worker_exit(void *owner)
{
    Worker *worker = owner;
    Pool *pool = worker->pool;
    const Assignment *lost;

    while ((lost = g_queue_peek_head(&worker->requests)))
        pool->handlers->on_lost(pool->owner, lost->request);
    g_ptr_array_remove(pool->workers, worker);
}

static Worker *add_worker(Pool *pool, const char *lane, GError **error)
{
    static const ChildHandlers handlers = { on_message, on_worker_exit };
    g_autofree Worker *worker = g_new0(Worker, 1);

    worker->pool = pool;
    worker->lane = lane;
    worker->child = child_new(pool->spawner, CHILD_WORKER, lane, &handlers, worker, error);
    if (!worker->child)
        return NULL;
    g_ptr_array_add(pool->workers, worker);
    return g_steal_pointer(&worker);
}

/* Returns the lane's least loaded worker, the oldest among equals; or NULL. */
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
    if (best->requests.length < BUSY_REQUESTS || count >= max || g_str_equal(lane, LISTENER_LANE))
        return best;
    added = add_worker(pool, lane, NULL);
    return added ? added : best;
}

bool pool_assign(Pool *pool, const char *lane, const Message *job, Assignment *assignment,
                 GError **error)
{
    const Config *config = pool->loader->snapshot->config;
    Worker *worker = choose_worker(pool, g_intern_string(lane), config, error);

    if (!worker)
        return false;
    *assignment = (Assignment){ .worker = worker,
                                .link.data = assignment,
                                .request = ((const JobBody *)job->body)->request };
    g_queue_push_tail_link(&worker->requests, &assignment->link);
    /*
     * Answering DTLS hellos does not count towards the limit. If it did, any sender could force a
     * new worker, which would reject the cookies already issued.
     */
    if (((const JobBody *)job->body)->params.listener != LISTENER_GREET)
        worker->retiring = ++worker->served >= config->worker_handshakes;
    child_send_snapshot(worker->child, pool->loader->exported_fd, pool->loader->generation);
    child_send(worker->child, job);
    return true;
}

/* A worker that waits for a signature reads nothing else, and no signature will reach it now. */
static void cancel_job(const Worker *worker, const Assignment *assignment)
{
    CancelBody body = { assignment->request };

    if (assignment->awaited_call)
        child_refuse(worker->child, assignment->awaited_call, CAUSE_TIMEOUT,
                     "the request has ended");
    child_send(worker->child, &(Message){ .type = MESSAGE_CANCEL, .body = &body });
}

void pool_release(Assignment *assignment, bool cancel)
{
    Worker *worker = g_steal_pointer(&assignment->worker);

    if (!worker)
        return;
    g_queue_unlink(&worker->requests, &assignment->link);
    if (cancel && child_is_usable(worker->child))
        cancel_job(worker, assignment);
    end_if_retired(worker);
}

bool pool_start(Pool *pool, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(standing); i++) {
        const char *lane = pool_lane(&standing[i]);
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
        if (worker->lane == pool_lane(&standing[i]))
            return least_loaded(worker->pool, worker->lane, &count) == worker;
    }
    return false;
}

void pool_tick(Pool *pool)
{
    g_autoptr(GError) error = NULL;

    for (unsigned i = 0; i < pool->workers->len; i++) {
        Worker *worker = pool->workers->pdata[i];

        if (worker->requests.length == 0 && child_silence_us(worker->child, 0) > IDLE_US &&
            !is_needed_when_idle(worker))
            child_kill(worker->child, NULL);
    }
    if (!pool_start(pool, &error))
        log_warning("%s", error->message);
}

void pool_renew(Pool *pool)
{
    for (unsigned i = 0; i < pool->workers->len; i++) {
        Worker *worker = pool->workers->pdata[i];

        worker->retiring = true;
        end_if_retired(worker);
    }
}

Pool *pool_new(Spawner *spawner, const Loader *loader, const PoolHandlers *handlers, void *owner)
{
    Pool *pool = g_new(Pool, 1);

    pool->spawner = spawner;
    pool->loader = loader;
    pool->handlers = handlers;
    pool->owner = owner;
    pool->workers = g_ptr_array_new_with_free_func(worker_free);
    pool->default_max = MIN(g_get_num_processors(), DEFAULT_MAX_WORKERS);
    return pool;
}

void pool_free(Pool *pool)
{
    if (!pool)
        return;
    g_ptr_array_unref(pool->workers);
    g_free(pool);
}
