// SPDX-License-Identifier: GPL-2.0-or-later
#include "floor.h"
#include "openssl.h"

struct Floor {
    bool server;
    SSL_CTX *context;
};

/* As for nfsd, a client may show no certificate. */
static void load_x509(SSL_CTX *context, const Credentials *given)
{
    X509_VERIFY_PARAM *checks = SSL_CTX_get0_param(context);

    MUST(SSL_CTX_use_certificate_chain_file(context, given->identity));
    MUST(SSL_CTX_use_PrivateKey_file(context, given->identity, SSL_FILETYPE_PEM));
    MUST(SSL_CTX_load_verify_file(context, given->truststore));
    if (given->crl) {
        MUST(SSL_CTX_load_verify_file(context, given->crl));
        MUST(X509_VERIFY_PARAM_set_flags(checks, X509_V_FLAG_CRL_CHECK));
    }
    MUST(given->server || X509_VERIFY_PARAM_set1_host(checks, SERVER_NAME, 0));
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
}

const Floor *floor_load(const Credentials *given)
{
    static Floor floor;

    floor = (Floor){ given->server, openssl_context(given->psk_identity) };
    SSL_CTX_set_options(floor.context, SSL_OP_ENABLE_KTLS);
    SSL_CTX_set_session_cache_mode(floor.context, SSL_SESS_CACHE_OFF);
    if (!given->psk_identity)
        load_x509(floor.context, given);
    return &floor;
}

void floor_shake_hands(const Floor *floor, int fd)
{
    SSL *tls = SSL_new(floor->context);

    MUST(tls && SSL_set_fd(tls, fd));
    MUST((floor->server ? SSL_accept(tls) : SSL_connect(tls)) == 1);
    MUST(BIO_get_ktls_send(SSL_get_wbio(tls)) && BIO_get_ktls_recv(SSL_get_rbio(tls)));
    SSL_free(tls);
}
