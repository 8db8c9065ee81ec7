// SPDX-License-Identifier: GPL-2.0-or-later
#include "signer/signer.h"

#include "creds/private_key.h"
#include "sandbox/startup.h"

#include <errno.h>
#include <stdlib.h>

static void key_free(void *key)
{
    gnutls_privkey_deinit(key);
}

static Secret *serve(GHashTable *keys, const Message *message, GError **error)
{
    const SignBody *body = message->body;
    gnutls_datum_t data = datum_view(message->tail, body->data_size);
    gnutls_datum_t pkcs8 = datum_view(data.data + data.size, message->tail_size - data.size);
    gnutls_privkey_t key = g_hash_table_lookup(keys, &body->key);
    g_auto(gnutls_privkey_t) sent = key ? NULL : private_key_import(&pkcs8, error);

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
    g_autoptr(Secret) signature = serve(keys, message, &error);
    ReplyBody body;
    Message reply = message_reply(&body, ((const SignBody *)message->body)->call, signature, error);

    startup_send(&reply);
}

int signer_main(void)
{
    g_autoptr(GHashTable) keys =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, key_free);
    static Inbox inbox;
    SetupBody setup;
    Message message;
    int result;

    startup_child(SANDBOX_SIGNER, &inbox, &setup);
    while ((result = message_receive(FD_CHANNEL, &inbox, &message, 0)) == 0) {
        if (message.type == MESSAGE_SIGN)
            on_sign(keys, &message);
        else if (message.type == MESSAGE_FORGET)
            g_hash_table_remove_all(keys);
        inbox_clear(&inbox);
    }
    return result == -EPIPE ? EXIT_SUCCESS : EXIT_FAILURE;
}
