// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/connections/rechecker.h"

#include "base/log.h"
#include "supervisor/children/call_queue.h"
#include "supervisor/connections/recheck_call.h"

#include <errno.h>
#include <time.h>

#define SILENCE_US (10 * SEC)
#define IDLE_US (30 * SEC)

/* A chain that crashes this many workers is skipped, so that the other peers still get checked. */
#define MAX_CRASHES 3

/* All verdicts are renewed together at this interval, since anchors and CRLs expire too. */
#define VERDICT_US (3600 * SEC)

/* Each round costs a scan of all sockets, so expiries and retries are collected for this long. */
#define BATCH_US (30 * SEC)

#define RETRY_S 60

/* If the wall clock moves this far against the monotonic clock, it has been set. */
#define CLOCK_STEP_US (5 * SEC)

struct Rechecker {
    Spawner *spawner;
    const Loader *loader;
    Lookups *lookups;
    Registry *registry;
    Scanner *scanner;
    const Closer *closer;

    uint64_t valid_since_us; /* A verdict that was asked for before this no longer holds. */
    /* This is how far the wall clock was ahead of the monotonic clock at that time. */
    int64_t clock_offset_us;
    uint64_t next_batch_us;

    /* These are the interned names of the sections that had allow rules at the last reload. */
    GHashTable *confirmed_lists;

    bool is_scanning;
    GQueue to_ask; /* It holds the cookies of the connections that wait their turn. */

    /*
     * In each PendingCall, id is the socket's cookie, number is the loader's generation, and text
     * is the section whose allow rules apply.
     */
    CallQueue asked;
    GHashTable *waiters; /* This maps owner to function. */

    Child *worker;
    uint64_t last_asked_us;
    /* This counts the workers in a row that did not start, or ended before any answer. */
    unsigned failures;
};

static void ask_more(Rechecker *rechecker);

void rechecker_note_judged(Connection *connection, uint64_t generation, uint64_t asked_us,
                           IssuerSet issuers)
{
    int64_t now = time(NULL), expires = connection->expires;
    int64_t asked = now - (int64_t)((loop_now_us() - asked_us) / SEC) - 1;

    connection->judged_generation = generation;
    connection->judged_us = asked_us;
    connection->issuers = issuers;
    connection->crashes = 0;
    /* A chain that expired while it was judged is due again, but not within the same second. */
    if (expires >= asked && expires < INT64_MAX)
        connection->recheck_at = MAX(expires, now) + 1;
    else
        connection->recheck_at = INT64_MAX;
}

static int64_t clock_offset_us(void)
{
    return g_get_real_time() - (int64_t)loop_now_us();
}

/* Ends all verdicts when their hour is over, or when the clock has been set in either direction. */
static void watch_clock(Rechecker *rechecker)
{
    int64_t offset_us = clock_offset_us();
    uint64_t now_us = loop_now_us();

    if (now_us - rechecker->valid_since_us < VERDICT_US &&
        ABS(offset_us - rechecker->clock_offset_us) < (int64_t)CLOCK_STEP_US)
        return;
    rechecker->valid_since_us = now_us;
    rechecker->clock_offset_us = offset_us;
}

static bool is_due(const Rechecker *rechecker, const Connection *connection, int64_t now)
{
    /* Any CRL might open another path to a peer that is refused now. */
    IssuerSet issuers = connection->flag == CAUSE_NONE ? connection->issuers : ALL_ISSUERS;

    return !connection->unreachable_since_us &&
           (loader_outdates(rechecker->loader, connection->judged_generation, issuers) ||
            connection->judged_us < MAX(rechecker->valid_since_us, connection->ocsp_changed_us) ||
            now >= connection->recheck_at);
}

/* With @now at INT64_MIN, it leaves out those that are due only for an expiry or a retry. */
static unsigned count_due(const Rechecker *rechecker, int64_t now)
{
    g_autoptr(GPtrArray) all = registry_list(rechecker->registry);
    unsigned count = 0;

    for (unsigned i = 0; i < all->len; i++)
        count += is_due(rechecker, all->pdata[i], now);
    return count;
}

unsigned rechecker_backlog(const Rechecker *rechecker)
{
    return count_due(rechecker, time(NULL));
}

bool rechecker_is_failing(const Rechecker *rechecker)
{
    return rechecker->failures > 1;
}

static void act_on(Rechecker *rechecker, Connection *connection, const RecheckResultBody *result)
{
    Cause cause = result->cause;

    if (!recheck_result_closes(rechecker->loader->snapshot->config, result)) {
        closer_flag(connection, cause, result->detail);
        /* These causes are temporary, so the check is repeated soon. */
        if (cause_info(cause)->status == ETIMEDOUT)
            connection->recheck_at = time(NULL) + RETRY_S;
    } else if (!closer_close(rechecker->closer, connection, cause, result->detail)) {
        /* Unless it is stuck, it has probably closed by itself, which the next scan will show. */
        if (connection->is_stuck)
            connection->recheck_at = time(NULL) + RETRY_S;
        else
            connection->judged_generation = 0;
    }
}

static bool on_message(void *owner, const Message *message)
{
    Rechecker *rechecker = owner;
    const PendingCall *oldest = call_queue_oldest(&rechecker->asked);
    const RecheckResultBody *result = oldest ? recheck_call_read_result(message, oldest->id) : NULL;
    Connection *connection;
    PendingCall call;

    if (!result || !call_queue_take(&rechecker->asked, &call))
        return false;
    rechecker->failures = 0;
    watch_clock(rechecker);
    connection = registry_find(rechecker->registry, call.id);
    if (connection) {
        registry_complete(rechecker->registry, connection, &result->certificate);
        connection->expires = result->expires;
        rechecker_note_judged(connection, call.number, call.sent_us, result->issuers);
        connection->notice = result->notice;
        connection->ocsp = result->ocsp;
        if (result->is_listed)
            connection->listed_by = call.text;
        act_on(rechecker, connection, result);
    }
    ask_more(rechecker);
    if (call_queue_length(&rechecker->asked) == 0)
        rechecker_tick(rechecker);
    return true;
}

/* The next tick starts afresh with all that is still due. */
static void give_up_round(Rechecker *rechecker)
{
    if (call_queue_length(&rechecker->asked) > 0 || rechecker->to_ask.length > 0)
        rechecker->next_batch_us = 0;
    call_queue_clear(&rechecker->asked);
    g_queue_clear_full(&rechecker->to_ask, g_free);
}

static void on_worker_exit(void *owner)
{
    Rechecker *rechecker = owner;
    const PendingCall *oldest = call_queue_oldest(&rechecker->asked);
    Connection *suspect = oldest ? registry_find(rechecker->registry, oldest->id) : NULL;

    rechecker->failures += oldest != NULL;
    if (suspect && ++suspect->crashes >= MAX_CRASHES) {
        suspect->judged_generation = oldest->number;
        suspect->judged_us = oldest->sent_us;
        suspect->recheck_at = time(NULL) + RETRY_S;
        closer_flag(suspect, CAUSE_CHILD_DIED, "each worker that tried to check it has died");
    }
    g_clear_pointer(&rechecker->worker, child_free);
    give_up_round(rechecker);
}

static bool prepare_worker(Rechecker *rechecker, GError **error)
{
    static const ChildHandlers handlers = { on_message, on_worker_exit };

    /* A worker that was ended for being idle may not have exited yet. */
    if (rechecker->worker && !child_is_usable(rechecker->worker) &&
        call_queue_length(&rechecker->asked) == 0)
        g_clear_pointer(&rechecker->worker, child_free);
    if (!rechecker->worker)
        rechecker->worker =
            child_new(rechecker->spawner, CHILD_WORKER, "recheck", &handlers, rechecker, error);
    if (rechecker->worker)
        child_send_snapshot(rechecker->worker, rechecker->loader->exported_fd,
                            rechecker->loader->generation);
    return rechecker->worker != NULL;
}

/*
 * A typo in a section's first allow rule would close every connection. So a list of allow rules
 * closes a connection only if it once let that connection in, or if a reload has confirmed the
 * list. A list goes by the name of its section, so it stays confirmed when it is edited.
 */
static void ask(Rechecker *rechecker, const Connection *connection)
{
    const char *list = recheck_allow_list(rechecker->loader->snapshot->config, connection);
    bool list_is_new =
        list != connection->listed_by && !g_hash_table_contains(rechecker->confirmed_lists, list);

    rechecker->last_asked_us = loop_now_us();
    call_queue_add(&rechecker->asked, (PendingCall){ .id = connection->ends.cookie,
                                                     .number = rechecker->loader->generation,
                                                     .text = list });
    recheck_call_send(rechecker->worker, rechecker->lookups, connection, list_is_new);
}

static void ask_more(Rechecker *rechecker)
{
    g_autoptr(GError) error = NULL;

    while (call_queue_length(&rechecker->asked) < MAX_RECHECK_CALLS &&
           rechecker->to_ask.length > 0) {
        g_autofree uint64_t *cookie = g_queue_pop_head(&rechecker->to_ask);
        const Connection *connection = registry_find(rechecker->registry, *cookie);

        if (!connection)
            continue;
        if (!prepare_worker(rechecker, &error)) {
            log_warning("Cannot check the live connections yet: %s", error->message);
            rechecker->failures++;
            give_up_round(rechecker);
            return;
        }
        ask(rechecker, connection);
    }
}

/* A round starts with a scan, since most connections in the registry may have closed long ago. */
static void on_scanned(void *owner, const GError *error)
{
    Rechecker *rechecker = owner;
    g_autoptr(GPtrArray) all = registry_list(rechecker->registry);
    int64_t now = time(NULL);

    rechecker->is_scanning = false;
    if (error)
        log_error("Cannot check all live connections: %s", error->message);
    for (unsigned i = 0; i < all->len; i++) {
        const Connection *connection = all->pdata[i];
        uint64_t cookie = connection->ends.cookie;

        if (is_due(rechecker, connection, now) && connection->socket.cookie && !connection->misses)
            g_queue_push_tail(&rechecker->to_ask, g_memdup2(&cookie, sizeof(cookie)));
    }
    if (rechecker->to_ask.length > 0)
        ask_more(rechecker);
    else
        rechecker_tick(rechecker);
}

static void watch_worker(Rechecker *rechecker)
{
    uint64_t quiet_us = child_silence_us(rechecker->worker, rechecker->last_asked_us);

    if (call_queue_length(&rechecker->asked) > 0 && quiet_us > SILENCE_US)
        child_kill(rechecker->worker, "it does not answer");
    else if (quiet_us > IDLE_US && !rechecker->is_scanning)
        child_kill(rechecker->worker, NULL);
}

static void release_waiters(Rechecker *rechecker)
{
    void (*done)(void *owner);
    GHashTableIter iter;
    void *owner;

    /* A waiter may cancel from its callback, so no iterator lives across one. */
    for (;;) {
        g_hash_table_iter_init(&iter, rechecker->waiters);
        if (!g_hash_table_iter_next(&iter, &owner, (void **)&done))
            return;
        g_hash_table_iter_remove(&iter);
        done(owner);
    }
}

/* A change of the files or of the clock starts a round at once, and so does a waiting reload. */
static bool needs_round(Rechecker *rechecker)
{
    if (count_due(rechecker, INT64_MIN) > 0)
        return true;
    if ((loop_now_us() < rechecker->next_batch_us && g_hash_table_size(rechecker->waiters) == 0) ||
        rechecker_backlog(rechecker) == 0)
        return false;
    rechecker->next_batch_us = loop_now_us() + BATCH_US;
    return true;
}

void rechecker_tick(Rechecker *rechecker)
{
    static const ScanHandlers handlers = { NULL, on_scanned };

    watch_clock(rechecker);
    if (rechecker->worker)
        watch_worker(rechecker);
    if (rechecker->is_scanning || call_queue_length(&rechecker->asked) > 0)
        return;
    rechecker->is_scanning = needs_round(rechecker);
    if (rechecker->is_scanning)
        scanner_request(rechecker->scanner, &handlers, rechecker);
    else
        release_waiters(rechecker);
}

void rechecker_note_reload(Rechecker *rechecker)
{
    const GPtrArray *profiles = rechecker->loader->snapshot->config->profiles;
    g_autoptr(GHashTable) before = rechecker->confirmed_lists;

    rechecker->confirmed_lists = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < profiles->len; i++) {
        const Profile *profile = profiles->pdata[i];
        const char *list = profile->allow ? g_intern_string(profile->section) : NULL;

        if (!list)
            continue;
        g_hash_table_add(rechecker->confirmed_lists, (void *)list);
        if (before && !g_hash_table_contains(before, list))
            rechecker->valid_since_us = loop_now_us();
    }
}

void rechecker_await(Rechecker *rechecker, void (*done)(void *owner), void *owner)
{
    g_hash_table_insert(rechecker->waiters, owner, (void *)done);
    rechecker_tick(rechecker);
}

void rechecker_cancel(Rechecker *rechecker, void *owner)
{
    g_hash_table_remove(rechecker->waiters, owner);
}

Rechecker *rechecker_new(Spawner *spawner, const Loader *loader, Lookups *lookups,
                         const Closer *closer)
{
    Rechecker *rechecker = g_new0(Rechecker, 1);

    rechecker->spawner = spawner;
    rechecker->loader = loader;
    rechecker->lookups = lookups;
    rechecker->registry = closer->registry;
    rechecker->scanner = closer->scanner;
    rechecker->closer = closer;
    rechecker->valid_since_us = loop_now_us();
    rechecker->clock_offset_us = clock_offset_us();
    rechecker->waiters = g_hash_table_new(NULL, NULL);
    rechecker_note_reload(rechecker);
    return rechecker;
}

void rechecker_free(Rechecker *rechecker)
{
    if (!rechecker)
        return;
    scanner_cancel(rechecker->scanner, rechecker);
    child_free(rechecker->worker);
    give_up_round(rechecker);
    g_hash_table_unref(rechecker->waiters);
    g_hash_table_unref(rechecker->confirmed_lists);
    g_free(rechecker);
}
