// SPDX-License-Identifier: GPL-2.0-or-later
/* This is the signer for one token. It starts afresh whenever the token has failed. */
#include "sandbox/startup.h"
#include "signer/pkcs11.h"
#include "signer/signer.h"

G_STATIC_ASSERT(sizeof(TokenSpec) <= MESSAGE_MAX_TOKEN_SPEC);

static void identity_close(void *identity)
{
    pkcs11_close(identity);
}

static void reply(uint64_t call, const Secret *result, const GError *error)
{
    ReplyBody body;
    Message message = message_reply(&body, call, result, error);

    if (pkcs11_pin_was_refused())
        send_to_supervisor(&(Message){ .type = MESSAGE_PIN_REFUSED });
    send_to_supervisor(&message);
}

static void on_open(GHashTable *identities, const Message *message)
{
    const TokenBody *body = message->body;
    const TokenSpec *spec = message->tail;
    g_autoptr(GVariant) given = NULL;
    g_autoptr(GError) error = NULL;
    g_autoptr(Secret) chain = NULL;
    Pkcs11Identity *identity;

    if (message->tail_size > sizeof(*spec))
        given = chain_of_bytes(spec + 1, message->tail_size - sizeof(*spec));
    identity = pkcs11_open(spec, given, &error);
    if (identity) {
        chain = secret_new(g_variant_get_data(pkcs11_chain(identity)),
                           g_variant_get_size(pkcs11_chain(identity)));
        g_hash_table_replace(identities, g_memdup2(&body->key, sizeof(body->key)), identity);
    }
    reply(body->call, chain, error);
}

static void on_sign(GHashTable *identities, const Message *message)
{
    const SignBody *body = message->body;
    gnutls_datum_t data = datum_view(message->tail, body->data_size);
    g_autoptr(GError) error = NULL;
    g_autoptr(Secret) signature =
        pkcs11_sign(g_hash_table_lookup(identities, &body->key),
                    (gnutls_sign_algorithm_t)body->how.algorithm, body->how.is_hash, &data, &error);

    reply(body->call, signature, error);
}

static void on_message(const Message *message, void *identities)
{
    if (message->type == MESSAGE_TOKEN_OPEN)
        on_open(identities, message);
    else if (message->type == MESSAGE_SIGN)
        on_sign(identities, message);
    else if (message->type == MESSAGE_TOKEN_CLOSE)
        g_hash_table_remove(identities, &((const TokenBody *)message->body)->key);
}

int token_signer_main(void)
{
    /* These are never freed, since a module may hang while it closes its token. */
    static GHashTable *identities;

    identities = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, identity_close);
    return startup_serve(SANDBOX_TOKEN, on_message, identities);
}
