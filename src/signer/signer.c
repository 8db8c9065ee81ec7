// SPDX-License-Identifier: GPL-2.0-or-later
/* This is the signer for keys from files and keyrings. */
#include "signer/signer.h"

#include "creds/private_key.h"
#include "sandbox/startup.h"

G_STATIC_ASSERT(PRIVATE_KEY_MAX_BYTES <= MESSAGE_MAX_KEY);

static void key_free(void *key)
{
    EVP_PKEY_free(key);
}

/* A key comes with its first use, and is kept if the supervisor gives it a number. */
static Secret *sign(GHashTable *keys, const Message *message, GError **error)
{
    const SignBody *body = message->body;
    gnutls_datum_t data = datum_view(message->tail, body->data_size);
    EVP_PKEY *key = g_hash_table_lookup(keys, &body->key);
    g_autoptr(EVP_PKEY) sent =
        key ? NULL
            : private_key_import(data.data + data.size, message->tail_size - data.size, error);

    if (sent)
        key = sent;
    if (!key)
        return NULL;
    if (sent && body->key)
        g_hash_table_insert(keys, g_memdup2(&body->key, sizeof(body->key)), g_steal_pointer(&sent));
    return private_key_sign(key, (gnutls_sign_algorithm_t)body->how.algorithm, body->how.is_hash,
                            &data, error);
}

static void on_sign(GHashTable *keys, const Message *message)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Secret) signature = sign(keys, message, &error);
    ReplyBody body;
    Message reply = message_reply(&body, ((const SignBody *)message->body)->call, signature, error);

    send_to_supervisor(&reply);
}

static void on_message(const Message *message, void *keys)
{
    if (message->type == MESSAGE_SIGN)
        on_sign(keys, message);
    else if (message->type == MESSAGE_FORGET)
        g_hash_table_remove_all(keys);
}

int signer_main(void)
{
    g_autoptr(GHashTable) keys =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, key_free);

    return startup_serve(SANDBOX_SIGNER, on_message, keys);
}
