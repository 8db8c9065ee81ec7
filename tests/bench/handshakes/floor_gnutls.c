// SPDX-License-Identifier: GPL-2.0-or-later
#include "floor.h"

#include <gnutls/gnutls.h>
#include <linux/tls.h>

#define PRIORITY                                                                                   \
    "NORMAL:-VERS-ALL:+VERS-TLS1.3:-CIPHER-ALL:+AES-128-GCM:-GROUP-ALL:+GROUP-X25519:+ECDHE-PSK"

#define PEM GNUTLS_X509_FMT_PEM

struct Floor {
    bool server;
    gnutls_priority_t priority;
    gnutls_credentials_type_t type;
    void *credentials;
};

static unsigned char psk[PSK_SIZE];

static int find_psk(gnutls_session_t tls, const char *identity, gnutls_datum_t *key)
{
    *key = (gnutls_datum_t){ gnutls_malloc(PSK_SIZE), PSK_SIZE };
    MUST(key->data);
    memcpy(key->data, psk, PSK_SIZE);
    return 0;
}

static void *load_psk(bool server, const char *identity)
{
    const gnutls_datum_t key = { psk, PSK_SIZE };
    gnutls_psk_server_credentials_t for_server;
    gnutls_psk_client_credentials_t for_client;

    read_psk(psk);
    if (server) {
        MUST(gnutls_psk_allocate_server_credentials(&for_server) == 0);
        gnutls_psk_set_server_credentials_function(for_server, find_psk);
        return for_server;
    }
    MUST(gnutls_psk_allocate_client_credentials(&for_client) == 0);
    MUST(gnutls_psk_set_client_credentials(for_client, identity, &key, GNUTLS_PSK_KEY_RAW) == 0);
    return for_client;
}

/* As for nfsd, a client may show no certificate. */
static int verify_client(gnutls_session_t tls)
{
    unsigned status = 0;

    if (!gnutls_certificate_get_peers(tls, NULL))
        return 0;
    return gnutls_certificate_verify_peers2(tls, &status) < 0 || status;
}

static void *load_x509(const char *identity, const char *truststore, const char *crl)
{
    gnutls_certificate_credentials_t credentials;

    MUST(gnutls_certificate_allocate_credentials(&credentials) == 0);
    MUST(gnutls_certificate_set_x509_key_file(credentials, identity, identity, PEM) >= 0);
    MUST(gnutls_certificate_set_x509_trust_file(credentials, truststore, PEM) > 0);
    MUST(!crl || gnutls_certificate_set_x509_crl_file(credentials, crl, PEM) > 0);
    return credentials;
}

static void install_key(gnutls_session_t tls, int fd, int direction)
{
    struct tls12_crypto_info_aes_gcm_128 info = {
        .info = { TLS_1_3_VERSION, TLS_CIPHER_AES_GCM_128 },
    };
    gnutls_datum_t iv, key;

    MUST(gnutls_record_get_state(tls, direction == TLS_RX, NULL, &iv, &key, info.rec_seq) == 0);
    memcpy(info.salt, iv.data, sizeof(info.salt));
    memcpy(info.iv, iv.data + sizeof(info.salt), sizeof(info.iv));
    memcpy(info.key, key.data, sizeof(info.key));
    MUST(setsockopt(fd, SOL_TLS, direction, &info, sizeof(info)) == 0);
}

const Floor *floor_load(const Credentials *given)
{
    static Floor floor;

    floor.server = given->server;
    floor.type = given->psk_identity ? GNUTLS_CRD_PSK : GNUTLS_CRD_CERTIFICATE;
    floor.credentials = given->psk_identity
                            ? load_psk(given->server, given->psk_identity)
                            : load_x509(given->identity, given->truststore, given->crl);
    MUST(gnutls_priority_init(&floor.priority, PRIORITY, NULL) == 0);
    return &floor;
}

void floor_shake_hands(const Floor *floor, int fd)
{
    unsigned flags = GNUTLS_NO_TICKETS | GNUTLS_KEY_SHARE_TOP;
    gnutls_session_t tls;
    int result;

    MUST(gnutls_init(&tls, flags | (floor->server ? GNUTLS_SERVER : GNUTLS_CLIENT)) == 0);
    MUST(gnutls_priority_set(tls, floor->priority) == 0);
    MUST(gnutls_credentials_set(tls, floor->type, floor->credentials) == 0);
    if (floor->type == GNUTLS_CRD_CERTIFICATE && floor->server) {
        gnutls_certificate_server_set_request(tls, GNUTLS_CERT_REQUEST);
        gnutls_session_set_verify_function(tls, verify_client);
    } else if (floor->type == GNUTLS_CRD_CERTIFICATE) {
        gnutls_session_set_verify_cert(tls, SERVER_NAME, 0);
    }
    gnutls_transport_set_int(tls, fd);
    gnutls_handshake_set_timeout(tls, 0);
    result = gnutls_handshake(tls);
    if (result < 0)
        errx(EXIT_FAILURE, "%s", gnutls_strerror(result));
    MUST(setsockopt(fd, SOL_TCP, TCP_ULP, "tls", sizeof("tls")) == 0);
    install_key(tls, fd, TLS_TX);
    install_key(tls, fd, TLS_RX);
    gnutls_deinit(tls);
}
