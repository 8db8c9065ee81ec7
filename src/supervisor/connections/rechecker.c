// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/connections/rechecker.h"

#include "base/log.h"
#include "supervisor/connections/judgement.h"

#include <errno.h>
#include <time.h>

#define SILENCE_US (10 * SEC)
#define IDLE_US (30 * SEC)

/* A chain that ends this many workers is passed over, so that it cannot shield the others. */
#define MAX_CRASHES 3

/* All verdicts are renewed together at this interval, since anchors and CRLs expire too. */
#define VERDICT_US (3600 * SEC)

/* Each round costs a scan of all sockets, so expiries and retries are collected for this long. */
#define BATCH_US (30 * SEC)

#define RETRY_S 60

/* If the wall clock moves this far against the monotonic clock, it has been set. */
#define CLOCK_STEP_US (5 * SEC)

typedef struct {
    uint64_t cookie;
    uint64_t generation;
    uint64_t asked_us;
    const char *allow_list;
} Question;

struct Rechecker {
    Spawner *spawner;
    const Loader *loader;
    Lookups *lookups;
    Registry *registry;
    Scanner *scanner;
    const Closer *closer;

    uint64_t valid_since_us; /* A verdict that was asked for before this no longer holds. */
    int64_t clock_offset_us; /* The wall clock less the monotonic clock, at that time. */
    uint64_t next_batch_us;

    /* The interned names of the sections that had allow rules at the last reload. */
    GHashTable *confirmed_lists;

    bool is_scanning;
    GQueue to_ask, asked; /* of Question */
    GHashTable *waiters;  /* owner -> function */

    Child *worker;
    uint64_t last_asked_us;
    unsigned failures; /* Workers in a row that did not start, or ended before any answer. */
};

static void ask_more(Rechecker *rechecker);

void rechecker_note_judged(Connection *connection, uint64_t generation, uint64_t asked_us,
                           IssuerSet issuers)
{
    int64_t now = time(NULL), expires = connection->party->is.expires;
    int64_t asked = now - (int64_t)((loop_now_us() - asked_us) / SEC) - 1;

    connection->judged = generation;
    connection->judged_us = asked_us;
    connection->issuers = issuers;
    connection->crashes = 0;
    /* A chain that ran out while it was judged is due again, but not within the same second. */
    connection->recheck_at =
        expires >= asked && expires < INT64_MAX ? MAX(expires, now) + 1 : INT64_MAX;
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
           (loader_outdates(rechecker->loader, connection->judged, issuers) ||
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

static void act_on(Rechecker *rechecker, Connection *connection, const JudgementBody *judgement)
{
    Cause cause = judgement->cause;

    if (!judgement_closes(rechecker->loader->snapshot->config, judgement)) {
        closer_flag(connection, cause, judgement->detail);
        if (cause_info(cause)->status == ETIMEDOUT)
            connection->recheck_at = time(NULL) + RETRY_S;
    } else if (!closer_refuse(rechecker->closer, connection, cause, judgement->detail)) {
        if (connection->is_stuck)
            connection->recheck_at = time(NULL) + RETRY_S;
        else
            connection->judged = 0;
    }
}

static bool on_message(void *owner, const Message *message)
{
    Rechecker *rechecker = owner;
    const Question *oldest = g_queue_peek_head(&rechecker->asked);
    const JudgementBody *judgement = oldest ? judgement_read(message, oldest->cookie) : NULL;
    Connection *connection;

    if (!judgement)
        return false;
    rechecker->failures = 0;
    watch_clock(rechecker);
    connection = registry_find(rechecker->registry, oldest->cookie);
    if (connection) {
        registry_complete(rechecker->registry, connection, &judgement->certificate);
        rechecker_note_judged(connection, oldest->generation, oldest->asked_us, judgement->issuers);
        connection->expires = judgement->expires;
        connection->notice = judgement->notice;
        connection->ocsp = judgement->ocsp;
        if (judgement->is_listed)
            connection->listed_by = oldest->allow_list;
        act_on(rechecker, connection, judgement);
    }
    g_free(g_queue_pop_head(&rechecker->asked));
    ask_more(rechecker);
    if (rechecker->asked.length == 0)
        rechecker_tend(rechecker);
    return true;
}

/* The next tick starts afresh with all that is still due. */
static void give_up_round(Rechecker *rechecker)
{
    if (rechecker->asked.length > 0 || rechecker->to_ask.length > 0)
        rechecker->next_batch_us = 0;
    g_queue_clear_full(&rechecker->asked, g_free);
    g_queue_clear_full(&rechecker->to_ask, g_free);
}

static void on_worker_exit(void *owner)
{
    Rechecker *rechecker = owner;
    const Question *oldest = g_queue_peek_head(&rechecker->asked);
    Connection *suspect = oldest ? registry_find(rechecker->registry, oldest->cookie) : NULL;

    rechecker->failures += oldest != NULL;
    if (suspect && ++suspect->crashes >= MAX_CRASHES) {
        suspect->judged = oldest->generation;
        suspect->judged_us = oldest->asked_us;
        suspect->recheck_at = time(NULL) + RETRY_S;
        closer_flag(suspect, CAUSE_CHILD_DIED, "every worker that was to check it has ended");
    }
    g_clear_pointer(&rechecker->worker, child_free);
    give_up_round(rechecker);
}

static bool prepare_worker(Rechecker *rechecker, GError **error)
{
    static const ChildHandlers handlers = { on_message, on_worker_exit };

    if (!rechecker->worker)
        rechecker->worker =
            child_new(rechecker->spawner, CHILD_WORKER, "recheck", &handlers, rechecker, error);
    if (rechecker->worker)
        child_send_snapshot(rechecker->worker, rechecker->loader);
    return rechecker->worker != NULL;
}

/* A first allow rule with a typo would close everything, so a list must have proved itself. */
static void ask(Rechecker *rechecker, Question *question, const Connection *connection)
{
    const char *list = judgement_allow_list(rechecker->loader->snapshot->config, connection);

    question->generation = rechecker->loader->generation;
    question->asked_us = rechecker->last_asked_us = loop_now_us();
    question->allow_list = list;
    judgement_ask(rechecker->worker, rechecker->lookups, connection,
                  list != connection->listed_by &&
                      !g_hash_table_contains(rechecker->confirmed_lists, list));
}

static void ask_more(Rechecker *rechecker)
{
    g_autoptr(GError) error = NULL;

    while (rechecker->asked.length < JUDGEMENT_WINDOW && rechecker->to_ask.length > 0) {
        g_autofree Question *question = g_queue_pop_head(&rechecker->to_ask);
        const Connection *connection = registry_find(rechecker->registry, question->cookie);

        if (!connection)
            continue;
        if (!prepare_worker(rechecker, &error)) {
            log_warning("Cannot check the live connections yet: %s", error->message);
            rechecker->failures++;
            give_up_round(rechecker);
            return;
        }
        ask(rechecker, question, connection);
        g_queue_push_tail(&rechecker->asked, g_steal_pointer(&question));
    }
}

/* Most of the registry may have closed long ago, and is not worth a verdict or a log line. */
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
        Question question = { .cookie = connection->link.cookie };

        if (is_due(rechecker, connection, now) && connection->socket.cookie && !connection->misses)
            g_queue_push_tail(&rechecker->to_ask, g_memdup2(&question, sizeof(question)));
    }
    if (rechecker->to_ask.length > 0)
        ask_more(rechecker);
    else
        rechecker_tend(rechecker);
}

static void tend_worker(Rechecker *rechecker)
{
    uint64_t quiet_us = child_silence_us(rechecker->worker, rechecker->last_asked_us);

    if (rechecker->asked.length > 0 && quiet_us > SILENCE_US)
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

void rechecker_tend(Rechecker *rechecker)
{
    static const ScanHandlers handlers = { NULL, on_scanned };

    watch_clock(rechecker);
    if (rechecker->worker)
        tend_worker(rechecker);
    if (rechecker->is_scanning || rechecker->asked.length > 0)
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
    rechecker_tend(rechecker);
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
