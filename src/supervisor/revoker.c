// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/revoker.h"

#include "base/log.h"
#include "base/text.h"
#include "supervisor/child.h"
#include "supervisor/closing.h"
#include "supervisor/store.h"
#include "supervisor/survey.h"

#include <errno.h>
#include <time.h>

/* Questions that the worker has at a time. */
#define WINDOW 16

#define SILENCE_US (10 * SEC)
#define IDLE_US (30 * SEC)

/* A chain that ends this many workers is passed over, so that it cannot shield the others. */
#define MAX_MISHAPS 3

/* A verdict holds no longer than this: anchors expire too, and clocks are set. */
#define VERDICT_S 3600
#define RETRY_S 60

typedef struct {
    uint64_t cookie;
    uint64_t generation;
    uint64_t asked_us;
} Question;

struct Revoker {
    Supervisor *supervisor;
    bool is_surveying;
    GQueue to_ask, asked; /* of Question */
    GHashTable *waiters;  /* owner -> function */

    Child *worker;
    uint64_t generation; /* of the snapshot that it has */
    uint64_t last_asked_us;
};

static void ask_more(Revoker *revoker);

void revoker_note_judged(Connection *connection, uint64_t generation, uint64_t asked_us)
{
    int64_t now = time(NULL), expires = connection->party->is.expires;
    int64_t asked = now - (int64_t)((loop_now_us() - asked_us) / SEC) - 1;

    connection->judged = generation;
    connection->mishaps = 0;
    /* A chain that ran out while it was judged is due again, but not within the same second. */
    connection->recheck_at =
        expires >= asked && expires < now + VERDICT_S ? MAX(expires, now) + 1 : now + VERDICT_S;
}

static bool is_due(const Revoker *revoker, const Connection *connection, int64_t now)
{
    return !connection->unreachable_since_us &&
           (connection->judged != revoker->supervisor->store->generation ||
            now >= connection->recheck_at);
}

unsigned revoker_backlog(const Revoker *revoker)
{
    g_autoptr(GPtrArray) all = registry_list(revoker->supervisor->registry);
    int64_t now = time(NULL);
    unsigned count = 0;

    for (unsigned i = 0; i < all->len; i++)
        count += is_due(revoker, all->pdata[i], now);
    return count;
}

/* A file that does not load, or trouble of our own, says nothing against the peer. */
static bool is_against_peer(Cause cause)
{
    return cause_info(cause)->status == EACCES && cause != CAUSE_NO_CREDENTIALS;
}

static void act_on(Revoker *revoker, Connection *connection, const JudgementBody *judgement)
{
    Supervisor *supervisor = revoker->supervisor;
    Cause cause = judgement->cause;

    if (!judgement->banned &&
        !(supervisor->store->snapshot->config->close_flagged && is_against_peer(cause))) {
        closing_flag(connection, cause, judgement->detail);
        if (cause_info(cause)->status == ETIMEDOUT)
            connection->recheck_at = time(NULL) + RETRY_S;
    } else if (!closing_refuse(supervisor, connection, cause, judgement->detail)) {
        connection->recheck_at = time(NULL) + (connection->doomed ? RETRY_S : 0);
    }
}

static bool on_message(void *owner, const Message *message)
{
    Revoker *revoker = owner;
    JudgementBody *judgement = message->body;
    const Question *oldest = g_queue_peek_head(&revoker->asked);
    Connection *connection;

    if (message->type != MESSAGE_JUDGEMENT || !oldest || judgement->cookie != oldest->cookie ||
        judgement->cause >= N_CAUSES || (judgement->banned && !is_against_peer(judgement->cause)))
        return false;
    TEXT_TERMINATE(judgement->detail);
    connection = registry_find(revoker->supervisor->registry, oldest->cookie);
    if (connection) {
        revoker_note_judged(connection, oldest->generation, oldest->asked_us);
        act_on(revoker, connection, judgement);
    }
    g_free(g_queue_pop_head(&revoker->asked));
    ask_more(revoker);
    if (revoker->asked.length == 0)
        revoker_tend(revoker);
    return true;
}

/* The next tick starts afresh with all that is still due. */
static void give_up_round(Revoker *revoker)
{
    g_queue_clear_full(&revoker->asked, g_free);
    g_queue_clear_full(&revoker->to_ask, g_free);
}

static void on_worker_exit(void *owner)
{
    Revoker *revoker = owner;
    const Question *oldest = g_queue_peek_head(&revoker->asked);
    Connection *suspect =
        oldest ? registry_find(revoker->supervisor->registry, oldest->cookie) : NULL;

    if (suspect && ++suspect->mishaps >= MAX_MISHAPS) {
        suspect->judged = oldest->generation;
        suspect->recheck_at = time(NULL) + RETRY_S;
        closing_flag(suspect, CAUSE_CHILD_DIED, "every worker that was to check it has ended");
    }
    g_clear_pointer(&revoker->worker, child_free);
    give_up_round(revoker);
}

static bool prepare_worker(Revoker *revoker, GError **error)
{
    static const ChildHandlers handlers = { on_message, on_worker_exit };
    const Store *store = revoker->supervisor->store;

    if (!revoker->worker) {
        revoker->worker =
            child_new(revoker->supervisor->spawner, "recheck", &handlers, revoker, error);
        revoker->generation = 0;
    }
    if (revoker->worker && revoker->generation != store->generation) {
        child_send(revoker->worker,
                   &(Message){ .type = MESSAGE_SNAPSHOT, .fd = store->exported_fd });
        revoker->generation = store->generation;
    }
    return revoker->worker != NULL;
}

static void ask(Revoker *revoker, const Connection *connection)
{
    const Description *party = &connection->party->is;
    RecheckBody body = {
        .cookie = connection->link.cookie,
        .terms = { .role = party->role,
                   .mode = party->mode,
                   .datagram = party->datagram,
                   .peer = connection->link.peer,
                   .local = connection->link.local },
    };

    TEXT_SET(body.terms.peer_name, party->text[PARTY_PEER_NAME]);
    TEXT_SET(body.alpn, party->text[PARTY_ALPN]);
    if (party->mode == MODE_PSK)
        TEXT_SET(body.psk_identity, party->text[PARTY_IDENTITY]);
    child_send(revoker->worker,
               &(Message){ MESSAGE_RECHECK, &body, party->chain.data, party->chain.size, -1 });
}

static void ask_more(Revoker *revoker)
{
    g_autoptr(GError) error = NULL;

    while (revoker->asked.length < WINDOW && revoker->to_ask.length > 0) {
        g_autofree Question *question = g_queue_pop_head(&revoker->to_ask);
        const Connection *connection =
            registry_find(revoker->supervisor->registry, question->cookie);

        if (!connection)
            continue;
        if (!prepare_worker(revoker, &error)) {
            log_warning("Cannot check the live connections yet: %s", error->message);
            give_up_round(revoker);
            return;
        }
        question->generation = revoker->generation;
        question->asked_us = revoker->last_asked_us = loop_now_us();
        ask(revoker, connection);
        g_queue_push_tail(&revoker->asked, g_steal_pointer(&question));
    }
}

/* Most of the registry may have closed long ago, and is not worth a verdict or a log line. */
static void on_surveyed(void *owner, const GError *error)
{
    Revoker *revoker = owner;
    g_autoptr(GPtrArray) all = registry_list(revoker->supervisor->registry);
    int64_t now = time(NULL);

    revoker->is_surveying = false;
    if (error)
        log_error("Cannot check all live connections: %s", error->message);
    for (unsigned i = 0; i < all->len; i++) {
        const Connection *connection = all->pdata[i];
        Question question = { .cookie = connection->link.cookie };

        if (is_due(revoker, connection, now) && connection->socket.cookie && !connection->misses)
            g_queue_push_tail(&revoker->to_ask, g_memdup2(&question, sizeof(question)));
    }
    if (revoker->to_ask.length > 0)
        ask_more(revoker);
    else
        revoker_tend(revoker);
}

static void tend_worker(Revoker *revoker)
{
    uint64_t quiet_us =
        loop_now_us() - MAX(child_last_heard_us(revoker->worker), revoker->last_asked_us);

    if (revoker->asked.length > 0 && quiet_us > SILENCE_US)
        child_kill(revoker->worker, "it does not answer");
    else if (quiet_us > IDLE_US && !revoker->is_surveying)
        child_kill(revoker->worker, NULL);
}

static void release_waiters(Revoker *revoker)
{
    void (*done)(void *owner);
    GHashTableIter iter;
    void *owner;

    /* A waiter may cancel from its callback, so no iterator lives across one. */
    for (;;) {
        g_hash_table_iter_init(&iter, revoker->waiters);
        if (!g_hash_table_iter_next(&iter, &owner, (void **)&done))
            return;
        g_hash_table_iter_remove(&iter);
        done(owner);
    }
}

void revoker_tend(Revoker *revoker)
{
    static const SurveyHandlers handlers = { NULL, on_surveyed };

    if (revoker->worker)
        tend_worker(revoker);
    if (revoker->is_surveying || revoker->asked.length > 0)
        return;
    revoker->is_surveying = revoker_backlog(revoker) > 0;
    if (revoker->is_surveying)
        survey_request(revoker->supervisor->survey, &handlers, revoker);
    else
        release_waiters(revoker);
}

void revoker_await(Revoker *revoker, void (*done)(void *owner), void *owner)
{
    g_hash_table_insert(revoker->waiters, owner, (void *)done);
    revoker_tend(revoker);
}

void revoker_cancel(Revoker *revoker, void *owner)
{
    g_hash_table_remove(revoker->waiters, owner);
}

Revoker *revoker_new(Supervisor *supervisor)
{
    Revoker *revoker = g_new0(Revoker, 1);

    revoker->supervisor = supervisor;
    revoker->waiters = g_hash_table_new(NULL, NULL);
    return revoker;
}

void revoker_free(Revoker *revoker)
{
    if (!revoker)
        return;
    survey_cancel(revoker->supervisor->survey, revoker);
    child_free(revoker->worker);
    give_up_round(revoker);
    g_hash_table_unref(revoker->waiters);
    g_free(revoker);
}
