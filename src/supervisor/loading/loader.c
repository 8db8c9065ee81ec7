// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A "look" is the watcher calling stat() on some files, in its own thread. A "load" is a loader
 * process reading them. One of each runs at a time, and each waiter is in one of five queues:
 *
 *   to_look    waits for the next look to start
 *   looking    waits for the current look; if none of its files has changed, it is then done
 *   to_load    waits for a load, since one of its files has changed
 *   to_reload  has asked for a reload, which has not started yet
 *   reloading  waits for that reload to end
 */
#include "supervisor/loading/loader.h"

#include "base/fd.h"
#include "base/log.h"
#include "kernel/upcall.h"
#include "supervisor/loading/kept.h"
#include "supervisor/loading/load_log.h"

#define POLL_US (50 * MSEC)

/* After a load that gave nothing, the next one waits for this long unless it is requested. */
#define PAUSE_US (5 * SEC)

/* A load that lasts longer than this is a problem, and nobody waits for it any more. */
#define SLOW_US (5 * SEC)

static void advance(Loader *loader);

static void enqueue(GQueue *queue, LoaderWait *wait)
{
    loader_cancel(wait);
    wait->link.data = wait;
    wait->queue = queue;
    g_queue_push_tail_link(queue, &wait->link);
}

void loader_cancel(LoaderWait *wait)
{
    if (wait->queue)
        g_queue_unlink(g_steal_pointer(&wait->queue), &wait->link);
}

static void move_all(GQueue *from, GQueue *to)
{
    while (from->length > 0)
        enqueue(to, g_queue_peek_head(from));
}

/* A waiter may cancel others from its callback, so no iterator lives across one. */
static void release_all(GQueue *queue)
{
    LoaderWait *wait;

    while ((wait = g_queue_peek_head(queue))) {
        loader_cancel(wait);
        wait->done(wait->owner);
    }
}

static void note_impact(Loader *loader, Impact impact)
{
    if (impact.is_total)
        loader->policy_changed = loader->generation;
    for (unsigned bit = 0; bit < G_N_ELEMENTS(loader->issuer_changed); bit++) {
        if (impact.issuers & ISSUER_BIT(bit))
            loader->issuer_changed[bit] = loader->generation;
    }
}

bool loader_outdates(const Loader *loader, uint64_t generation, IssuerSet issuers)
{
    if (generation == loader->generation)
        return false;
    for (; issuers; issuers &= issuers - 1) {
        if (generation < loader->issuer_changed[__builtin_ctzll(issuers)])
            return true;
    }
    return generation < loader->policy_changed;
}

static void adopt(Loader *loader, LoadResult *result)
{
    Loaded *next = &result->loaded;

    if (loader->keeps_snapshots && next->exported_fd >= 0)
        kept_snapshot_replace(next->exported_fd);
    load_log_snapshot(loader->snapshot, next->snapshot, loader->params.reason);
    if (next->exported_fd < 0)
        next->exported_fd = fd_steal(&loader->current.exported_fd);
    else
        loader->generation++;
    note_impact(loader, result->impact);
    loaded_clear(&loader->current);
    loader->current = *next;
    *next = (Loaded){ .exported_fd = -1 };
    loader->snapshot = loader->current.snapshot;
    loader->exported_fd = loader->current.exported_fd;
    log_set_debug(loader->snapshot->config->loglevel > 0);
    upcall_set_debug(loader->snapshot->config->netlink_debug);
    g_clear_pointer(&loader->failure, g_ptr_array_unref);
}

static void note_failure(Loader *loader, GPtrArray *problems)
{
    load_log_problems(problems, loader->params.reason == LOAD_AUTOMATIC ? loader->failure : NULL);
    g_clear_pointer(&loader->failure, g_ptr_array_unref);
    loader->failure = g_ptr_array_ref(problems);
    loader->paused_until_us = loop_now_us() + PAUSE_US;
}

/* A load that was under way when a waiter came may have missed the change, so it looks again. */
static void end_load(Loader *loader)
{
    GQueue served = G_QUEUE_INIT;
    LoaderWait *wait;

    while ((wait = g_queue_peek_head(&loader->to_load))) {
        bool began_after_wait = wait->loads_before < loader->loads_started;

        enqueue(began_after_wait || loader->failure ? &served : &loader->to_look, wait);
    }
    move_all(&loader->reloading, &served);
    loader->on_loaded(loader->owner, loader->params.reason);
    release_all(&served);
}

static void on_load_done(void *owner, LoadResult *result)
{
    Loader *loader = owner;

    g_clear_pointer(&loader->load, load_free);
    fd_clear(&loader->params.kept_fd);
    loader->is_slowness_logged = false;
    if (result->loaded.snapshot)
        adopt(loader, result);
    else
        note_failure(loader, result->problems);
    /* A change that was seen during the load may be in the new snapshot already, so look again. */
    loader->wants_look |= loader->wants_load;
    loader->wants_load = false;
    end_load(loader);
    advance(loader);
}

static bool start_load(Loader *loader, GError **error)
{
    loader->params.reason = loader->wants_reload ? LOAD_REQUESTED : LOAD_AUTOMATIC;
    loader->wants_load = loader->wants_reload = false;
    move_all(&loader->to_reload, &loader->reloading);
    loader->loads_started++;
    loader->load_started_us = loop_now_us();
    loader->load = load_start(&loader->params, watcher_obstacles(loader->watcher), error);
    return loader->load != NULL;
}

static bool is_paused(const Loader *loader)
{
    return loader->failure && loop_now_us() < loader->paused_until_us;
}

static bool is_slow(const Loader *loader)
{
    return loader->load && loop_now_us() - loader->load_started_us >= SLOW_US;
}

static bool may_start_load(const Loader *loader)
{
    return !loader->load && !watcher_is_unsure(loader->watcher) &&
           (loader->wants_reload || (loader->wants_load && !is_paused(loader)));
}

static void load_if_wanted(Loader *loader)
{
    g_autoptr(GPtrArray) problems = NULL;
    g_autoptr(GError) error = NULL;

    if (!may_start_load(loader) || start_load(loader, &error))
        return;
    problems = problems_new();
    problems_add(problems, PROBLEM_LOAD_FAILED, "The files could not be loaded: %s",
                 error->message);
    note_failure(loader, problems);
    end_load(loader);
}

/* A reload may put into force a file that was held back, although it has not changed since. */
static bool needs_load(const Loader *loader, const LoaderWait *wait, GHashTable *changed)
{
    bool is_reloading =
        loader->wants_reload || (loader->load && loader->params.reason == LOAD_REQUESTED);
    g_autoptr(GPtrArray) needed = NULL;

    if (is_paused(loader) || is_slow(loader))
        return false;
    if (is_reloading && (loader->snapshot->config_is_stale || !wait->params))
        return true;
    if (g_hash_table_size(changed) == 0)
        return false;
    needed = snapshot_stamps(loader->snapshot, wait->params);
    for (unsigned i = 0; i < needed->len; i++) {
        if (g_hash_table_contains(changed, needed->pdata[i]))
            return true;
    }
    return false;
}

static void on_looked(void *owner, const Snapshot *snapshot, GHashTable *changed)
{
    Loader *loader = owner;
    GQueue served = G_QUEUE_INIT;
    LoaderWait *wait;

    loader->was_interrupted = !changed;
    if (!changed || snapshot != loader->snapshot) {
        loader->wants_look = true;
        move_all(&loader->looking, &loader->to_look);
    } else if (g_hash_table_size(changed) > 0) {
        loader->wants_load = true;
    }
    while ((wait = g_queue_peek_head(&loader->looking)))
        enqueue(needs_load(loader, wait, changed) ? &loader->to_load : &served, wait);
    release_all(&served);
    load_if_wanted(loader);
    advance(loader);
}

static void add_stamps(GHashTable *set, const Snapshot *snapshot, const HandshakeParams *params)
{
    g_autoptr(GPtrArray) needed = snapshot_stamps(snapshot, params);

    for (unsigned i = 0; i < needed->len; i++)
        g_hash_table_add(set, needed->pdata[i]);
}

/*
 * One look serves all the waiters that came during the previous one. A look at all files stops at
 * each path that hangs, which takes seconds. So after such a look, the waiters first get one at
 * only the files that they need.
 */
static void start_look(Loader *loader)
{
    GHashTable *stamps = g_hash_table_new(NULL, NULL);

    if (loader->wants_look && !(loader->was_interrupted && loader->to_look.length > 0)) {
        add_stamps(stamps, loader->snapshot, NULL);
        loader->wants_look = false;
    }
    for (const GList *item = loader->to_look.head; item; item = item->next)
        add_stamps(stamps, loader->snapshot, ((const LoaderWait *)item->data)->params);
    move_all(&loader->to_look, &loader->looking);
    watcher_look(loader->watcher, loader->snapshot, stamps);
}

static bool is_busy(const Loader *loader)
{
    return loader->wants_load || loader->wants_reload || loader->to_load.length > 0 ||
           watcher_is_looking(loader->watcher) || watcher_is_unsure(loader->watcher);
}

/*
 * Starts the next look, and sets the timer. It never runs a waiter's callback, so it is safe to
 * call from inside one.
 */
static void advance(Loader *loader)
{
    if (!loader->snapshot)
        return;
    if (!watcher_is_looking(loader->watcher) && (loader->wants_look || loader->to_look.length > 0))
        start_look(loader);
    if (may_start_load(loader))
        loop_set_timer(loader->timer, loop_now_us());
    else if (!loader->is_polling && is_busy(loader))
        loop_set_timer(loader->timer, loop_now_us() + POLL_US);
    else
        return;
    loader->is_polling = true;
}

static void move_late(GQueue *queue, GQueue *late, uint64_t now_us)
{
    for (GList *item = queue->head, *next; item; item = next) {
        next = item->next;
        if (((LoaderWait *)item->data)->deadline_us <= now_us)
            enqueue(late, item->data);
    }
}

static int on_poll(sd_event_source *source, uint64_t when_us, void *data)
{
    Loader *loader = data;
    GQueue *queues[] = { &loader->to_load, &loader->looking, &loader->to_look };
    GQueue late = G_QUEUE_INIT;

    loader->is_polling = false;
    if (!loader->snapshot)
        return 0;
    watcher_poll(loader->watcher);
    load_if_wanted(loader);
    for (size_t i = 0; i < G_N_ELEMENTS(queues); i++)
        move_late(queues[i], &late, loop_now_us());
    release_all(&late);
    advance(loader);
    return 0;
}

static char *describe_slowness(const Loader *loader)
{
    g_autofree char *file = load_current_file(loader->load);

    return g_strdup_printf(
        "%s is still being loaded, and the last good version stays in use meanwhile",
        file ? file : loader->snapshot->config->path);
}

void loader_keep_snapshots(Loader *loader)
{
    loader->keeps_snapshots = true;
    kept_snapshot_replace(loader->exported_fd);
}

void loader_refresh(Loader *loader)
{
    g_autoptr(GPtrArray) all = snapshot_stamps(loader->snapshot, NULL);

    if (is_slow(loader) && !loader->is_slowness_logged) {
        g_autofree char *text = describe_slowness(loader);

        problem_log(PROBLEM_LOAD_SLOW, text);
        loader->is_slowness_logged = true;
    }
    for (unsigned i = 0; !loader->load && i < all->len; i++)
        loader->wants_load |= stamps_want_retry(all->pdata[i]);
    loader->wants_load |= loader->failure && !loader->load;
    loader->wants_look = true;
    advance(loader);
}

void loader_await(Loader *loader, LoaderWait *wait, const HandshakeParams *params,
                  uint64_t deadline_us)
{
    wait->params = params;
    wait->deadline_us = deadline_us;
    wait->loads_before = loader->loads_started;
    enqueue(&loader->to_look, wait);
    advance(loader);
}

void loader_reload(Loader *loader, LoaderWait *wait)
{
    loader->wants_reload = true;
    if (wait)
        enqueue(&loader->to_reload, wait);
    advance(loader);
}

bool loader_is_current(const Loader *loader)
{
    return !loader->failure && !loader->snapshot->config_is_stale;
}

void loader_add_problems(const Loader *loader, GPtrArray *problems)
{
    g_autofree char *slowness = is_slow(loader) ? describe_slowness(loader) : NULL;

    if (loader->failure)
        problems_extend(problems, loader->failure);
    if (slowness)
        problems_add(problems, PROBLEM_LOAD_SLOW, "%s", slowness);
}

Loader *loader_new(Spawner *spawner, const char *path, LoadedHandler on_loaded, void *owner,
                   GError **error)
{
    Loader *loader = g_new0(Loader, 1);

    loader->exported_fd = loader->current.exported_fd = -1;
    loader->params = (LoadParams){ .spawner = spawner,
                                   .path = path,
                                   .current = &loader->current,
                                   .on_done = on_load_done,
                                   .owner = loader,
                                   .candidate = -1,
                                   .kept_fd = kept_snapshot_take() };
    loader->on_loaded = on_loaded;
    loader->owner = owner;
    loader->wants_reload = true;
    loader->watcher = watcher_new(spawner->loop, on_looked, loader, error);
    if (loader->watcher &&
        loop_add_timer(spawner->loop, &loader->timer, loop_now_us(), on_poll, loader, error) &&
        start_load(loader, error))
        return loader;
    loader_free(loader);
    return NULL;
}

void loader_free(Loader *loader)
{
    if (!loader)
        return;
    load_free(loader->load);
    watcher_free(loader->watcher);
    loop_remove(&loader->timer);
    loaded_clear(&loader->current);
    fd_clear(&loader->params.kept_fd);
    g_clear_pointer(&loader->failure, g_ptr_array_unref);
    g_free(loader);
}
