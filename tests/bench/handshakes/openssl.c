// SPDX-License-Identifier: GPL-2.0-or-later
#include "openssl.h"

static const char *psk_identity;
static unsigned char psk[PSK_SIZE];

static SSL_SESSION *psk_session(SSL *tls)
{
    SSL_SESSION *session = SSL_SESSION_new();

    MUST(session && SSL_SESSION_set1_master_key(session, psk, PSK_SIZE));
    MUST(SSL_SESSION_set_cipher(session, SSL_CIPHER_find(tls, (const uint8_t *)"\x13\x01")));
    MUST(SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION));
    return session;
}

static int use_psk(SSL *tls, const EVP_MD *hash, const uint8_t **identity, size_t *size,
                   SSL_SESSION **session)
{
    *identity = (const uint8_t *)psk_identity;
    *size = strlen(psk_identity);
    *session = psk_session(tls);
    return 1;
}

static int find_psk(SSL *tls, const uint8_t *identity, size_t size, SSL_SESSION **session)
{
    *session = psk_session(tls);
    return 1;
}

SSL_CTX *openssl_context(const char *identity)
{
    SSL_CTX *context = SSL_CTX_new(TLS_method());

    MUST(context && SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION));
    MUST(SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256"));
    MUST(SSL_CTX_set1_groups_list(context, "X25519") && SSL_CTX_set_num_tickets(context, 0));
    SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN);
    if (identity) {
        psk_identity = identity;
        read_psk(psk);
        SSL_CTX_set_psk_use_session_callback(context, use_psk);
        SSL_CTX_set_psk_find_session_callback(context, find_psk);
    }
    return context;
}
