// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps answers for as long as they may be reused, and lets handshakes wait for those under way. */
#include "supervisor/fetching/lookups.h"

#include "base/loop.h"
#include "ipc/fetch_socket.h"
#include "verify/dane.h"

#include <openssl/sha.h>
#include <string.h>

#define MAX_ANSWERS 65536
#define MAX_PENDING 4096
/* One dead responder must leave room for the others. */
#define MAX_REPEATS_PER_ISSUER 256

/* An NFS server gives a handshake 5 seconds, and a client 10. */
static const uint64_t patience_us[N_LOOKUP_KINDS] = {
    [LOOKUP_OCSP] = 2500 * MSEC, [LOOKUP_TLSA] = 7 * SEC
};

/* After a failure, handshakes get that failure at once for this long. */
static const uint64_t retry_us[N_LOOKUP_KINDS] = { [LOOKUP_OCSP] = 10 * SEC, [LOOKUP_TLSA] = SEC };

/* A live connection can wait longer for its next try. */
#define REPEAT_RETRY_US (60 * SEC)

/* tlshd-fetch ends every lookup well before this. */
#define SILENCE_US (120 * SEC)

/* A responder that nobody has asked for this long is no longer said to fail. */
#define FAILURE_MEMORY_US (3600 * SEC)
#define MAX_FAILURES 64

struct Lookups {
    sd_event *loop;
    const Loader *loader;
    FetchService *service;
    Cache *answers;
    GHashTable *pending;  /* This maps an id to a PendingLookup, which it owns. */
    GHashTable *by_key;   /* This maps the key of each of those, as GBytes, to it. */
    GHashTable *repeats;  /* This counts, for each issuer, those that nobody waits for. */
    GHashTable *failures; /* This maps an issuer to its ResponderFailure. */
    uint64_t last_id;
    uint64_t generation;
    uint64_t valid_since_us; /* What was asked for before this is due again. */
};

typedef struct {
    Lookups *lookups;
    LookupBody body;
    CacheKey key;
    uint64_t asked_us;
    sd_event_source *timer; /* While this runs, handshakes wait. */
    GQueue waiters;
} PendingLookup;

typedef struct {
    uint64_t time_us;
    char text[];
} ResponderFailure;

static void answer_free(void *data)
{
    Answer *answer = data;

    g_clear_pointer(&answer->data, g_bytes_unref);
    g_clear_error(&answer->error);
    g_free(answer);
}

static Answer *find_answer(const Lookups *lookups, const CacheKey *key)
{
    return cache_get(lookups->answers, key, 0);
}

static PendingLookup *find_pending(const Lookups *lookups, const CacheKey *key)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static(key, sizeof(*key));

    return g_hash_table_lookup(lookups->by_key, bytes);
}

static unsigned count_repeats(const Lookups *lookups, const OcspSubject *subject)
{
    return GPOINTER_TO_UINT(
        g_hash_table_lookup(lookups->repeats, GUINT_TO_POINTER(subject->issuer_hash)));
}

static void add_repeats(Lookups *lookups, const LookupBody *body, int change)
{
    void *issuer = GUINT_TO_POINTER(body->ocsp.issuer_hash);
    unsigned count = count_repeats(lookups, &body->ocsp) + (unsigned)change;

    if (body->is_urgent)
        return;
    if (count > 0)
        g_hash_table_insert(lookups->repeats, issuer, GUINT_TO_POINTER(count));
    else
        g_hash_table_remove(lookups->repeats, issuer);
}

static void pending_free(void *data)
{
    PendingLookup *pending = data;
    g_autoptr(GBytes) key = g_bytes_new_static(&pending->key, sizeof(pending->key));

    g_hash_table_remove(pending->lookups->by_key, key);
    add_repeats(pending->lookups, &pending->body, -1);
    loop_remove(&pending->timer);
    g_free(pending);
}

void lookups_cancel(LookupWait *wait)
{
    if (wait->queue)
        g_queue_unlink(g_steal_pointer(&wait->queue), &wait->link);
}

/* An earlier OCSP response is signed and dated, so it can stand in. Earlier TLSA records cannot. */
static void give_fallback(const Lookups *lookups, const CacheKey *key, LookupKind kind,
                          const char *why, LookupWait *wait)
{
    const Answer *known = kind == LOOKUP_OCSP ? find_answer(lookups, key) : NULL;
    g_autoptr(GError) error = g_error_new_literal(CAUSE_ERROR, (int)fetch_socket_cause(kind), why);
    Answer answer = known ? *known : (Answer){ 0 };

    answer.error = error;
    wait->done(wait->owner, &answer);
}

static const char *slowness(LookupKind kind)
{
    if (kind == LOOKUP_OCSP)
        return "the responder has not answered in time";
    return "the name server has not answered in time";
}

/* The lookup goes on, for the next handshake and for the connections that got in meanwhile. */
static int on_impatient(sd_event_source *source, uint64_t now_us, void *data)
{
    PendingLookup *pending = data;
    LookupWait *wait;

    loop_remove(&pending->timer);
    while ((wait = g_queue_peek_head(&pending->waiters))) {
        lookups_cancel(wait);
        give_fallback(pending->lookups, &pending->key, pending->body.kind,
                      slowness(pending->body.kind), wait);
    }
    return 0;
}

static void note_responder(Lookups *lookups, const LookupBody *body, const GError *error)
{
    void *issuer = GUINT_TO_POINTER(body->ocsp.issuer_hash);
    ResponderFailure *failure;

    g_hash_table_remove(lookups->failures, issuer);
    if (!error || g_hash_table_size(lookups->failures) == MAX_FAILURES)
        return;
    failure = g_malloc(sizeof(*failure) + strlen(error->message) + 1);
    failure->time_us = loop_now_us();
    memcpy(failure->text, error->message, strlen(error->message) + 1);
    g_hash_table_insert(lookups->failures, issuer, failure);
}

/* Anyone on the path can replay an older response, or keep a new one from us. */
static bool outweighs(const Answer *old, const Answer *new)
{
    if (!old->data || new->status == ANSWER_REVOKED)
        return false;
    if (old->status == ANSWER_REVOKED)
        return new->status != ANSWER_GOOD || new->validity.from <= old->validity.from;
    return !new->data ||
           (new->validity.from < old->validity.from &&time(NULL) <= old->validity.until);
}

/* Takes @answer, and frees @pending. */
static void finish(PendingLookup *pending, Answer *answer)
{
    Lookups *lookups = pending->lookups;
    const Answer *old =
        pending->body.kind == LOOKUP_OCSP ? find_answer(lookups, &pending->key) : NULL;
    LookupWait *wait;

    if (old && outweighs(old, answer)) {
        g_clear_pointer(&answer->data, g_bytes_unref);
        answer->data = g_bytes_ref(old->data);
        answer->status = old->status;
        answer->validity = old->validity;
    }
    answer->asked_us = pending->asked_us;
    cache_put(lookups->answers, &pending->key, answer, (Validity){ 0, 0 });
    while ((wait = g_queue_peek_head(&pending->waiters))) {
        lookups_cancel(wait);
        wait->done(wait->owner, answer);
    }
    g_hash_table_remove(lookups->pending, &pending->body.id);
}

static void finish_with_error(PendingLookup *pending, const char *why)
{
    Answer *answer = g_new0(Answer, 1);

    answer->error =
        g_error_new_literal(CAUSE_ERROR, (int)fetch_socket_cause(pending->body.kind), why);
    answer->reuse_until_us = loop_now_us() + retry_us[pending->body.kind];
    finish(pending, answer);
}

static bool on_answer(void *owner, const Message *message)
{
    Lookups *lookups = owner;
    const AnswerBody *body = message->body;
    PendingLookup *pending = g_hash_table_lookup(lookups->pending, &body->id);
    int64_t reuse_s = CLAMP(body->reuse_s, 0, lookups->loader->snapshot->config->fetch_interval_s);
    Answer *answer;

    if (!pending)
        return true;
    if (body->status > ANSWER_UNKNOWN ||
        (body->status == ANSWER_NONE) != (message->tail_size == 0) ||
        (body->status == ANSWER_NONE) == (body->cause == CAUSE_NONE))
        return false;
    answer = g_new0(Answer, 1);
    answer->status = body->status;
    answer->data = message->tail_size ? g_bytes_new(message->tail, message->tail_size) : NULL;
    answer->validity = body->validity;
    answer->error = message_answer_error(body);
    answer->reuse_until_us =
        loop_now_us() + (reuse_s ? (uint64_t)reuse_s * SEC : retry_us[pending->body.kind]);
    if (pending->body.kind == LOOKUP_OCSP)
        note_responder(lookups, &pending->body, answer->error);
    finish(pending, answer);
    return true;
}

static void on_connected(void *lookups)
{
    ((Lookups *)lookups)->valid_since_us = loop_now_us();
}

static void on_lost(void *owner, const char *why)
{
    Lookups *lookups = owner;
    g_autoptr(GList) all = g_hash_table_get_values(lookups->pending);

    for (const GList *item = all; item; item = item->next)
        finish_with_error(item->data, why);
}

/* @wait is NULL for a repeat. */
static void start(Lookups *lookups, LookupBody body, const CacheKey *key, Cursor chain,
                  LookupWait *wait)
{
    PendingLookup *pending = g_new(PendingLookup, 1);
    g_autoptr(GError) error = NULL;

    body.id = ++lookups->last_id;
    body.is_urgent = wait != NULL;
    *pending = (PendingLookup){ lookups, body, *key, .asked_us = loop_now_us() };
    g_hash_table_insert(lookups->pending, &pending->body.id, pending);
    g_hash_table_insert(lookups->by_key, g_bytes_new(key, sizeof(*key)), pending);
    add_repeats(lookups, &body, 1);
    if (wait) {
        wait->queue = &pending->waiters;
        g_queue_push_tail_link(wait->queue, &wait->link);
    }
    if (loop_add_timer(lookups->loop, &pending->timer, pending->asked_us + patience_us[body.kind],
                       on_impatient, pending, &error) &&
        fetch_service_send(lookups->service,
                           &(Message){ MESSAGE_LOOKUP, &body, chain.data, chain.size, -1 }, &error))
        return;
    /* If the sending broke the connection, on_lost() has been here first. */
    pending = g_hash_table_lookup(lookups->pending, &body.id);
    if (pending)
        finish_with_error(pending, error->message);
}

static bool is_reusable(const Lookups *lookups, const Answer *answer)
{
    return answer && answer->asked_us >= lookups->valid_since_us &&
           loop_now_us() < answer->reuse_until_us &&
           (!answer->data || answer->error || answer->status == ANSWER_REVOKED ||
            time(NULL) <= answer->validity.until);
}

/* A worker chooses the id of a certificate, and must not reach a server's TLSA records by that. */
static CacheKey key_of_kind(CacheKey hash, LookupKind kind)
{
    hash.bytes[sizeof(hash.bytes) - 1] = (uint8_t)kind;
    return hash;
}

static CacheKey key_of_server(const Config *config, const HandshakeParams *params)
{
    g_autofree char *name = dane_name(config, params, NULL);
    g_autofree char *text = g_strdup_printf("%s port %u", name ? name : "", params->peer.port);
    CacheKey key;

    libcrypto_assert(SHA256((const uint8_t *)text, strlen(text), key.bytes) != NULL);
    return key_of_kind(key, LOOKUP_TLSA);
}

static CacheKey key_of_certificate(const OcspSubject *subject)
{
    return key_of_kind(subject->id, LOOKUP_OCSP);
}

void lookups_ask(Lookups *lookups, const HandshakeParams *params, const Message *call,
                 LookupWait *wait)
{
    static const Answer nothing;
    const LookupCallBody *asked = call->body;
    CacheKey key = asked->kind == LOOKUP_OCSP
                       ? key_of_certificate(&asked->ocsp)
                       : key_of_server(lookups->loader->snapshot->config, params);
    const Answer *known = find_answer(lookups, &key);
    PendingLookup *pending = find_pending(lookups, &key);

    wait->link.data = wait;
    if (asked->has_staple && (!known || known->status != ANSWER_REVOKED)) {
        wait->done(wait->owner, &nothing);
    } else if (is_reusable(lookups, known)) {
        wait->done(wait->owner, known);
    } else if (pending && pending->timer) {
        wait->queue = &pending->waiters;
        g_queue_push_tail_link(wait->queue, &wait->link);
    } else if (pending) {
        give_fallback(lookups, &key, asked->kind, slowness(asked->kind), wait);
    } else if (g_hash_table_size(lookups->pending) >= MAX_PENDING) {
        give_fallback(lookups, &key, asked->kind, "too many lookups are under way", wait);
    } else {
        start(lookups, (LookupBody){ .kind = asked->kind, .params = *params, .ocsp = asked->ocsp },
              &key, (Cursor){ call->tail, call->tail_size }, wait);
    }
}

const Answer *lookups_known(Lookups *lookups, const OcspSubject *subject)
{
    CacheKey key = key_of_certificate(subject);

    return subject->has_responder ? find_answer(lookups, &key) : NULL;
}

bool lookups_is_due(Lookups *lookups, const OcspSubject *subject)
{
    CacheKey key = key_of_certificate(subject);
    const Answer *known = find_answer(lookups, &key);
    uint64_t interval_us = (uint64_t)lookups->loader->snapshot->config->fetch_interval_s * SEC;

    if (is_reusable(lookups, known))
        return false;
    if (known && known->error && known->asked_us >= lookups->valid_since_us &&
        loop_now_us() < known->asked_us + MIN(REPEAT_RETRY_US, interval_us))
        return false;
    return !find_pending(lookups, &key) &&
           count_repeats(lookups, subject) < MAX_REPEATS_PER_ISSUER &&
           g_hash_table_size(lookups->pending) < MAX_PENDING / 2;
}

void lookups_repeat(Lookups *lookups, const HandshakeParams *params, const OcspSubject *subject,
                    Cursor chain)
{
    CacheKey key = key_of_certificate(subject);

    start(lookups, (LookupBody){ .kind = LOOKUP_OCSP, .params = *params, .ocsp = *subject }, &key,
          chain, NULL);
}

static gboolean is_overdue(void *id, void *pending, void *unused)
{
    return loop_now_us() - ((const PendingLookup *)pending)->asked_us > SILENCE_US;
}

static gboolean is_forgotten(void *issuer, void *data, void *owner)
{
    const ResponderFailure *failure = data;

    return failure->time_us < ((const Lookups *)owner)->valid_since_us ||
           loop_now_us() - failure->time_us > FAILURE_MEMORY_US;
}

void lookups_update(Lookups *lookups, bool is_reload)
{
    if (is_reload || loader_outdates(lookups->loader, lookups->generation, 0))
        lookups->valid_since_us = loop_now_us();
    lookups->generation = lookups->loader->generation;
    if (g_hash_table_find(lookups->pending, is_overdue, NULL))
        fetch_service_drop(lookups->service, "tlshd-fetch has stopped answering");
    g_hash_table_foreach_remove(lookups->failures, is_forgotten, lookups);
    if (is_reload)
        fetch_service_refresh(lookups->service);
    fetch_service_update(lookups->service);
}

void lookups_add_problems(const Lookups *lookups, GPtrArray *problems)
{
    g_autoptr(GList) failures = g_hash_table_get_values(lookups->failures);

    fetch_service_add_problems(lookups->service, problems);
    for (const GList *item = failures; item; item = item->next)
        problems_add(problems, PROBLEM_OCSP_FAILING, "An OCSP query has failed: %s",
                     ((const ResponderFailure *)item->data)->text);
}

Lookups *lookups_new(sd_event *loop, const Loader *loader)
{
    static const FetchServiceHandlers handlers = { on_answer, on_connected, on_lost };
    Lookups *lookups = g_new0(Lookups, 1);

    lookups->loop = loop;
    lookups->loader = loader;
    lookups->service = fetch_service_new(loop, loader, &handlers, lookups);
    lookups->answers = cache_new(MAX_ANSWERS, answer_free);
    lookups->pending = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, pending_free);
    lookups->by_key =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    lookups->repeats = g_hash_table_new(NULL, NULL);
    lookups->failures = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return lookups;
}

void lookups_free(Lookups *lookups)
{
    if (!lookups)
        return;
    fetch_service_free(lookups->service);
    g_hash_table_unref(lookups->pending);
    g_hash_table_unref(lookups->by_key);
    g_hash_table_unref(lookups->repeats);
    g_hash_table_unref(lookups->failures);
    cache_free(lookups->answers);
    g_free(lookups);
}
