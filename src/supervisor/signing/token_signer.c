// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/signing/token_signer.h"

#include "base/log.h"
#include "creds/chain.h"
#include "supervisor/children/call_queue.h"

#include <string.h>

/* No handshake waits longer for a signature. Finding a token and logging in may take longer. */
#define SIGN_PATIENCE_US (10 * SEC)
#define OPEN_PATIENCE_US (60 * SEC)

/* The pause after a failure doubles up to this. */
#define MAX_PAUSE_US (8 * SEC)

/* Workers give up on their calls, and so can make them faster than a slow token answers. */
#define MAX_PENDING 64

typedef struct {
    TokenIdentity *identity;
    uint64_t number;
    bool asked; /* The running process has been asked to open it, and has not refused. */
    bool open;  /* The process has opened it. */
} TokenKey;

struct TokenSigner {
    Spawner *spawner;
    SignatureSink sink;
    TokenAnswered on_answer;
    void *owner;
    Child *child;
    GPtrArray *entries;
    uint64_t last_entry;
    /*
     * A call for a signature has its request as the id. One to open an entry has 0, and its number.
     */
    CallQueue pending;
    uint64_t pause_us, retry_us;
    GError *failure; /* This says why the signer is being ended. */
    bool pin_refused;
    GError *refusal; /* This is the answer that came with the refused PIN. It is final. */
};

static void entry_free(void *data)
{
    TokenKey *entry = data;

    token_identity_unref(entry->identity);
    g_free(entry);
}

/* Finds an entry by @identity or by @number. The other must be NULL or 0. */
static TokenKey *find_entry(const TokenSigner *signer, const TokenIdentity *identity,
                            uint64_t number)
{
    for (unsigned i = 0; i < signer->entries->len; i++) {
        TokenKey *entry = signer->entries->pdata[i];

        if (entry->identity == identity || entry->number == number)
            return entry;
    }
    return NULL;
}

static void record(TokenSigner *signer, TokenKey *entry, GVariant *chain, const GError *error)
{
    const TokenSpec *spec = &entry->identity->spec;

    entry->asked = entry->open = chain != NULL;
    if (!token_identity_answer(entry->identity, chain, error))
        return;
    signer->on_answer(signer->owner, entry->identity);
    if (chain)
        log_info("The token is ready with %s", *spec->key ? spec->key : spec->certificate);
}

static void pause_after_failure(TokenSigner *signer)
{
    if (signer->retry_us > loop_now_us())
        return;
    signer->retry_us = loop_now_us() + signer->pause_us;
    signer->pause_us = CLAMP(2 * signer->pause_us, SEC, MAX_PAUSE_US);
}

static void end_signer(TokenSigner *signer, const GError *why, bool logged)
{
    if (!signer->failure)
        signer->failure = g_error_copy(why);
    child_kill(signer->child, logged ? why->message : NULL);
}

static void deliver(const TokenSigner *signer, const PendingCall *call, const Secret *signature,
                    const GError *error)
{
    if (call->id)
        signer->sink.deliver(signer->sink.owner, call->id, signature, error);
}

/* The module is a stranger's code, so what its process sends is checked as a file would be. */
static GVariant *read_chain(const Secret *bytes, GError **error)
{
    g_autoptr(GVariant) sent = chain_of_bytes(bytes->data, bytes->size);
    g_autoptr(GPtrArray) certificates = chain_parse(sent, error);
    GVariant *chain = certificates ? chain_of_certificates(certificates) : NULL;

    return chain ? g_variant_ref_sink(chain) : NULL;
}

static void on_opened(TokenSigner *signer, const PendingCall *call, const Secret *result,
                      GError **error)
{
    g_autoptr(GVariant) chain = result ? read_chain(result, error) : NULL;
    TokenKey *entry = find_entry(signer, NULL, call->number);

    if (!chain)
        pause_after_failure(signer);
    if (entry)
        record(signer, entry, chain, *error);
}

static bool on_reply(TokenSigner *signer, const Message *message)
{
    g_autoptr(Secret) result = NULL;
    g_autoptr(GError) error = NULL;
    PendingCall call;

    if (!call_queue_take_answered(&signer->pending, message, &call))
        return false;
    result = message_reply_result(message, &error);
    if (call.id)
        deliver(signer, &call, result, error);
    else
        on_opened(signer, &call, result, &error);
    if (call.id && result)
        signer->pause_us = 0;
    if (error && (signer->pin_refused || error->code == CAUSE_TOKEN_UNAVAILABLE))
        end_signer(signer, error, false);
    return true;
}

static bool on_message(void *owner, const Message *message)
{
    TokenSigner *signer = owner;

    if (message->type != MESSAGE_PIN_REFUSED)
        return on_reply(signer, message);
    signer->pin_refused = true;
    return true;
}

static void fail_all(TokenSigner *signer, const GError *error)
{
    pause_after_failure(signer);
    for (unsigned i = 0; i < signer->entries->len; i++)
        record(signer, signer->entries->pdata[i], NULL, error);
}

static void on_signer_exit(void *owner)
{
    TokenSigner *signer = owner;
    g_autoptr(GError) error = g_steal_pointer(&signer->failure);
    PendingCall call;

    if (signer->pin_refused && cause_of(error) != CAUSE_NO_CREDENTIALS) {
        g_clear_error(&error);
        error = g_error_new_literal(CAUSE_ERROR, CAUSE_NO_CREDENTIALS, TOKEN_PIN_REFUSED);
    } else if (!error) {
        error = g_error_new_literal(CAUSE_ERROR, CAUSE_TOKEN_UNAVAILABLE, "its signer ended");
    }
    if (signer->pin_refused)
        signer->refusal = g_error_copy(error);
    while (call_queue_take(&signer->pending, &call))
        deliver(signer, &call, NULL, error);
    g_clear_pointer(&signer->child, child_free);
    fail_all(signer, error);
}

static void send_call(TokenSigner *signer, PendingCall call, const Message *message)
{
    call_queue_add(&signer->pending, call);
    child_send(signer->child, message);
}

static void ask(TokenSigner *signer, TokenKey *entry)
{
    const TokenIdentity *identity = entry->identity;
    size_t given_size = identity->given ? g_variant_get_size(identity->given) : 0;
    g_autoptr(Secret) tail = secret_new(NULL, sizeof(TokenSpec) + given_size);
    TokenBody body = { .key = entry->number };

    memcpy(tail->data, &identity->spec, sizeof(TokenSpec));
    if (identity->given)
        g_variant_store(identity->given, tail->data + sizeof(TokenSpec));
    entry->asked = true;
    send_call(signer, (PendingCall){ .number = entry->number },
              &(Message){ .type = MESSAGE_TOKEN_OPEN,
                          .body = &body,
                          .tail = tail->data,
                          .tail_size = tail->size });
}

const char *token_signer_obstacle(const TokenSigner *signer, const TokenIdentity *identity)
{
    const TokenKey *entry = signer ? find_entry(signer, identity, 0) : NULL;

    if (!entry || !entry->open)
        return "not ready";
    return call_queue_length(&signer->pending) < MAX_PENDING ? NULL : "too far behind";
}

void token_signer_submit(TokenSigner *signer, const TokenIdentity *identity, const Message *call)
{
    const SignCallBody *asked = call->body;
    SignBody body = { asked->request, find_entry(signer, identity, 0)->number, asked->how,
                      (uint32_t)call->tail_size };

    send_call(signer, (PendingCall){ .id = asked->request },
              &(Message){ .type = MESSAGE_SIGN,
                          .body = &body,
                          .tail = call->tail,
                          .tail_size = call->tail_size });
}

static void set_entries(TokenSigner *signer, const GPtrArray *wanted)
{
    for (unsigned i = signer->entries->len; i-- > 0;) {
        const TokenKey *entry = signer->entries->pdata[i];
        TokenBody body = { .key = entry->number };

        if (g_ptr_array_find((GPtrArray *)wanted, entry->identity, NULL))
            continue;
        if (signer->child)
            child_send(signer->child, &(Message){ .type = MESSAGE_TOKEN_CLOSE, .body = &body });
        g_ptr_array_remove_index(signer->entries, i);
    }
    for (unsigned i = 0; i < wanted->len; i++) {
        TokenKey entry = { .identity = wanted->pdata[i] };

        if (find_entry(signer, entry.identity, 0))
            continue;
        token_identity_ref(entry.identity);
        entry.number = ++signer->last_entry;
        g_ptr_array_add(signer->entries, g_memdup2(&entry, sizeof(entry)));
        signer->retry_us = 0;
    }
}

static void watch_signer(TokenSigner *signer)
{
    const PendingCall *oldest = call_queue_oldest(&signer->pending);
    g_autoptr(GError) error = NULL;

    if (signer->entries->len == 0 && !oldest)
        child_kill(signer->child, NULL);
    if (!oldest || call_queue_silence_us(&signer->pending, signer->child) <
                       (oldest->id ? SIGN_PATIENCE_US : OPEN_PATIENCE_US))
        return;
    error = g_error_new_literal(CAUSE_ERROR, CAUSE_TOKEN_UNAVAILABLE, "the token does not answer");
    end_signer(signer, error, true);
}

static void ask_all(TokenSigner *signer)
{
    static const ChildHandlers handlers = { on_message, on_signer_exit };
    g_autoptr(GError) error = NULL;

    if (!signer->child)
        signer->child =
            child_new(signer->spawner, CHILD_TOKEN_SIGNER, NULL, &handlers, signer, &error);
    if (!signer->child) {
        fail_all(signer, error);
        return;
    }
    for (unsigned i = 0; child_is_usable(signer->child) && i < signer->entries->len; i++) {
        TokenKey *entry = signer->entries->pdata[i];

        if (!entry->asked)
            ask(signer, entry);
    }
}

void token_signer_tick(TokenSigner *signer, const GPtrArray *wanted)
{
    set_entries(signer, wanted);
    if (signer->child)
        watch_signer(signer);
    if (signer->refusal)
        fail_all(signer, signer->refusal);
    else if (signer->entries->len > 0 && loop_now_us() >= signer->retry_us)
        ask_all(signer);
}

bool token_signer_is_spent(const TokenSigner *signer)
{
    return !signer->child && signer->entries->len == 0 && !signer->pin_refused;
}

void token_signer_renew(TokenSigner *signer)
{
    signer->retry_us = 0;
    /* Answers that are still to come are fresh enough. */
    for (unsigned i = 0; i < signer->entries->len; i++) {
        TokenKey *entry = signer->entries->pdata[i];

        entry->asked &= !entry->open;
    }
}

TokenSigner *token_signer_new(Spawner *spawner, SignatureSink sink, TokenAnswered on_answer,
                              void *owner)
{
    TokenSigner *signer = g_new0(TokenSigner, 1);

    signer->spawner = spawner;
    signer->sink = sink;
    signer->on_answer = on_answer;
    signer->owner = owner;
    signer->entries = g_ptr_array_new_with_free_func(entry_free);
    return signer;
}

void token_signer_free(TokenSigner *signer)
{
    child_free(signer->child);
    g_ptr_array_unref(signer->entries);
    call_queue_clear(&signer->pending);
    g_clear_error(&signer->failure);
    g_clear_error(&signer->refusal);
    g_free(signer);
}
