// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/token.h"

#include "base/log.h"
#include "supervisor/request.h"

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
    bool asked; /* the running signer has been, and has not said no */
    bool open;  /* it has said yes */
} Entry;

typedef struct {
    uint64_t entry;
    uint64_t request; /* 0 for MESSAGE_TOKEN_OPEN */
    uint64_t call;    /* the worker's number for it */
    uint64_t sent_us;
} Pending;

struct Token {
    Supervisor *supervisor;
    TokenAnswered on_answer;
    void *owner;
    Child *child;
    GPtrArray *entries;
    uint64_t last_entry;
    GQueue pending; /* in the order in which the signer answers */
    uint64_t pause_us, retry_us;
    GError *failure; /* why the signer is being ended */
    bool pin_refused;
    GError *refusal; /* the answer that came with that, which is final */
};

static void entry_free(void *data)
{
    Entry *entry = data;

    token_identity_unref(entry->identity);
    g_free(entry);
}

static Entry *find_entry(const Token *token, const TokenIdentity *identity, uint64_t number)
{
    for (unsigned i = 0; i < token->entries->len; i++) {
        Entry *entry = token->entries->pdata[i];

        if (entry->identity == identity || entry->number == number)
            return entry;
    }
    return NULL;
}

static void record(Token *token, Entry *entry, GVariant *chain, const GError *error)
{
    const TokenSpec *spec = &entry->identity->spec;

    entry->asked = entry->open = chain != NULL;
    if (!token_identity_answer(entry->identity, chain, error))
        return;
    token->on_answer(token->owner, entry->identity);
    if (chain)
        log_info("The token is ready with %s", *spec->key ? spec->key : spec->certificate);
}

static void pause_after_failure(Token *token)
{
    if (token->retry_us > loop_now_us())
        return;
    token->retry_us = loop_now_us() + token->pause_us;
    token->pause_us = CLAMP(2 * token->pause_us, SEC, MAX_PAUSE_US);
}

static void end_signer(Token *token, const GError *why, bool logged)
{
    if (!token->failure)
        token->failure = g_error_copy(why);
    child_kill(token->child, logged ? why->message : NULL);
}

static void reply_to_worker(const Token *token, const Pending *pending, const Secret *signature,
                            const GError *error)
{
    Request *request = g_hash_table_lookup(token->supervisor->requests, &pending->request);

    if (!request || !request->worker)
        return;
    request->awaited_call = 0;
    child_reply(worker_child(request->worker), pending->call, signature, error);
}

/* The module is a stranger's code, so what its process sends is checked as a file would be. */
static GVariant *read_chain(const Secret *bytes, GError **error)
{
    g_autoptr(GVariant) sent = chain_of_bytes(bytes->data, bytes->size);
    g_autoptr(GPtrArray) certificates = chain_parse(sent, error);
    GVariant *chain = certificates ? chain_of_certificates(certificates, error) : NULL;

    return chain ? g_variant_ref_sink(chain) : NULL;
}

static void on_opened(Token *token, const Pending *pending, const Secret *result, GError **error)
{
    g_autoptr(GVariant) chain = result ? read_chain(result, error) : NULL;
    Entry *entry = find_entry(token, NULL, pending->entry);

    if (!chain)
        pause_after_failure(token);
    if (entry)
        record(token, entry, chain, *error);
}

static bool on_reply(Token *token, const Message *message)
{
    const Pending *next = g_queue_peek_head(&token->pending);
    g_autofree Pending *pending = NULL;
    g_autoptr(Secret) result = NULL;
    g_autoptr(GError) error = NULL;

    if (!next || ((const ReplyBody *)message->body)->call != next->request)
        return false;
    pending = g_queue_pop_head(&token->pending);
    result = message_reply_result(message, &error);
    if (pending->request)
        reply_to_worker(token, pending, result, error);
    else
        on_opened(token, pending, result, &error);
    if (pending->request && result)
        token->pause_us = 0;
    if (error && (token->pin_refused || error->code == CAUSE_TOKEN_UNAVAILABLE))
        end_signer(token, error, false);
    return true;
}

static bool on_message(void *owner, const Message *message)
{
    Token *token = owner;

    if (message->type != MESSAGE_PIN_REFUSED)
        return message->type == MESSAGE_REPLY && on_reply(token, message);
    token->pin_refused = true;
    return true;
}

static void fail_all(Token *token, const GError *error)
{
    pause_after_failure(token);
    for (unsigned i = 0; i < token->entries->len; i++)
        record(token, token->entries->pdata[i], NULL, error);
}

static void on_signer_exit(void *owner)
{
    Token *token = owner;
    g_autoptr(GError) error = g_steal_pointer(&token->failure);

    if (token->pin_refused && cause_of(error) != CAUSE_NO_CREDENTIALS) {
        g_clear_error(&error);
        error = g_error_new_literal(CAUSE_ERROR, CAUSE_NO_CREDENTIALS, TOKEN_PIN_REFUSED);
    } else if (!error) {
        error = g_error_new_literal(CAUSE_ERROR, CAUSE_TOKEN_UNAVAILABLE, "its signer ended");
    }
    if (token->pin_refused)
        token->refusal = g_error_copy(error);
    while (token->pending.length) {
        g_autofree Pending *pending = g_queue_pop_head(&token->pending);

        reply_to_worker(token, pending, NULL, error);
    }
    g_clear_pointer(&token->child, child_free);
    fail_all(token, error);
}

static void send_call(Token *token, Pending pending, const Message *message)
{
    pending.sent_us = loop_now_us();
    g_queue_push_tail(&token->pending, g_memdup2(&pending, sizeof(pending)));
    child_send(token->child, message);
}

static void ask(Token *token, Entry *entry)
{
    const TokenIdentity *identity = entry->identity;
    size_t given_size = identity->given ? g_variant_get_size(identity->given) : 0;
    g_autoptr(Secret) tail = secret_new(NULL, sizeof(TokenSpec) + given_size);
    TokenBody body = { .key = entry->number };

    memcpy(tail->data, &identity->spec, sizeof(TokenSpec));
    if (identity->given)
        g_variant_store(identity->given, tail->data + sizeof(TokenSpec));
    entry->asked = true;
    send_call(token, (Pending){ .entry = entry->number },
              &(Message){ .type = MESSAGE_TOKEN_OPEN,
                          .body = &body,
                          .tail = tail->data,
                          .tail_size = tail->size });
}

void token_submit(Token *token, Request *request, const TokenIdentity *identity,
                  const Message *call)
{
    const Entry *entry = token ? find_entry(token, identity, 0) : NULL;
    const SignCallBody *asked = call->body;
    g_autoptr(GError) error = NULL;

    if (entry && entry->open && token->pending.length < MAX_PENDING) {
        SignBody body = { request->id, entry->number, asked->how, (uint32_t)call->tail_size };

        request->awaited_call = asked->call;
        send_call(token, (Pending){ .request = request->id, .call = asked->call },
                  &(Message){ .type = MESSAGE_SIGN,
                              .body = &body,
                              .tail = call->tail,
                              .tail_size = call->tail_size });
        return;
    }
    error =
        g_error_new(CAUSE_ERROR, CAUSE_TOKEN_UNAVAILABLE, "the token %s is %s",
                    identity->spec.token, entry && entry->open ? "too far behind" : "not ready");
    child_reply(worker_child(request->worker), asked->call, NULL, error);
}

static void set_entries(Token *token, const GPtrArray *wanted)
{
    for (unsigned i = token->entries->len; i-- > 0;) {
        const Entry *entry = token->entries->pdata[i];
        TokenBody body = { .key = entry->number };

        if (g_ptr_array_find((GPtrArray *)wanted, entry->identity, NULL))
            continue;
        if (token->child)
            child_send(token->child, &(Message){ .type = MESSAGE_TOKEN_CLOSE, .body = &body });
        g_ptr_array_remove_index(token->entries, i);
    }
    for (unsigned i = 0; i < wanted->len; i++) {
        Entry entry = { .identity = wanted->pdata[i] };

        if (find_entry(token, entry.identity, 0))
            continue;
        token_identity_ref(entry.identity);
        entry.number = ++token->last_entry;
        g_ptr_array_add(token->entries, g_memdup2(&entry, sizeof(entry)));
        token->retry_us = 0;
    }
}

static void watch_signer(Token *token)
{
    const Pending *oldest = g_queue_peek_head(&token->pending);
    g_autoptr(GError) error = NULL;

    if (token->entries->len == 0 && !oldest)
        child_kill(token->child, NULL);
    if (!oldest || loop_now_us() < MAX(oldest->sent_us, child_last_heard_us(token->child)) +
                                       (oldest->request ? SIGN_PATIENCE_US : OPEN_PATIENCE_US))
        return;
    error = g_error_new_literal(CAUSE_ERROR, CAUSE_TOKEN_UNAVAILABLE, "the token does not answer");
    end_signer(token, error, true);
}

static void ask_all(Token *token)
{
    static const ChildHandlers handlers = { on_message, on_signer_exit };
    g_autoptr(GError) error = NULL;

    if (!token->child)
        token->child = child_new_token_signer(token->supervisor->spawner, &handlers, token, &error);
    if (!token->child) {
        fail_all(token, error);
        return;
    }
    for (unsigned i = 0; child_is_usable(token->child) && i < token->entries->len; i++) {
        Entry *entry = token->entries->pdata[i];

        if (!entry->asked)
            ask(token, entry);
    }
}

void token_tend(Token *token, const GPtrArray *wanted)
{
    set_entries(token, wanted);
    if (token->child)
        watch_signer(token);
    if (token->refusal)
        fail_all(token, token->refusal);
    else if (token->entries->len > 0 && loop_now_us() >= token->retry_us)
        ask_all(token);
}

bool token_is_spent(const Token *token)
{
    return !token->child && token->entries->len == 0 && !token->pin_refused;
}

void token_renew(Token *token)
{
    token->retry_us = 0;
    /* Answers that are still to come are fresh enough. */
    for (unsigned i = 0; i < token->entries->len; i++) {
        Entry *entry = token->entries->pdata[i];

        entry->asked &= !entry->open;
    }
}

Token *token_new(Supervisor *supervisor, TokenAnswered on_answer, void *owner)
{
    Token *token = g_new0(Token, 1);

    token->supervisor = supervisor;
    token->on_answer = on_answer;
    token->owner = owner;
    token->entries = g_ptr_array_new_with_free_func(entry_free);
    return token;
}

void token_free(Token *token)
{
    child_free(token->child);
    g_ptr_array_unref(token->entries);
    g_queue_clear_full(&token->pending, g_free);
    g_clear_error(&token->failure);
    g_clear_error(&token->refusal);
    g_free(token);
}
