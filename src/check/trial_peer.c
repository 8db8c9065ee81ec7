// SPDX-License-Identifier: GPL-2.0-or-later
#include "check/trial_peer.h"

#include "tls/session/ciphers.h"
#include "tls/session/system_priority.h"

#include <gnutls/crypto.h>
#include <string.h>

static bool check(int result, GError **error)
{
    return x509_check(result, CAUSE_INTERNAL, "cannot set up the other end", error);
}

static bool policy_allows(gnutls_sign_algorithm_t algorithm)
{
    return system_priority_has_signature(algorithm) &&
           gnutls_sign_is_secure2(algorithm, GNUTLS_SIGN_FLAG_SECURE_FOR_CERTS);
}

/*
 * A trial must not fail over the peer's key, so that is the quickest kind that the policy allows.
 */
static bool make_key(gnutls_x509_privkey_t key, gnutls_digest_algorithm_t *hash, GError **error)
{
    bool has_p256 = policy_allows(GNUTLS_SIGN_ECDSA_SECP256R1_SHA256);
    bool has_p384 = policy_allows(GNUTLS_SIGN_ECDSA_SECP384R1_SHA384);
    gnutls_ecc_curve_t curve = has_p384 ? GNUTLS_ECC_CURVE_SECP384R1 : GNUTLS_ECC_CURVE_SECP256R1;

    *hash = has_p384 ? GNUTLS_DIG_SHA384 : GNUTLS_DIG_SHA256;
    if ((has_p256 || has_p384) &&
        gnutls_x509_privkey_generate(key, GNUTLS_PK_ECDSA, GNUTLS_CURVE_TO_BITS(curve), 0) >= 0)
        return true;
    return check(gnutls_x509_privkey_generate(key, GNUTLS_PK_RSA, 3072, 0), error);
}

static bool make_certificate(TrialPeer *peer, GError **error)
{
    g_auto(gnutls_x509_privkey_t) key = NULL;
    g_auto(gnutls_x509_crt_t) own = NULL;
    g_auto(gnutls_datum_t) der = { 0 };
    gnutls_digest_algorithm_t hash;

    if (!check(gnutls_x509_privkey_init(&key), error) || !make_key(key, &hash, error) ||
        !check(gnutls_x509_crt_init(&own), error) ||
        !check(gnutls_x509_crt_set_version(own, 3), error) ||
        !check(gnutls_x509_crt_set_serial(own, "\1", 1), error) ||
        !check(gnutls_x509_crt_set_dn(own, "CN=" TRIAL_PEER_NAME, NULL), error) ||
        !check(gnutls_x509_crt_set_subject_alt_name(own, GNUTLS_SAN_DNSNAME, TRIAL_PEER_NAME,
                                                    strlen(TRIAL_PEER_NAME), GNUTLS_FSAN_SET),
               error) ||
        !check(gnutls_x509_crt_set_key(own, key), error) ||
        !check(gnutls_x509_crt_set_activation_time(own, 0), error) ||
        !check(gnutls_x509_crt_set_expiration_time(own, (time_t)-1), error) ||
        !check(gnutls_x509_crt_sign2(own, own, key, hash, 0), error) ||
        !check(gnutls_x509_crt_export2(own, GNUTLS_X509_FMT_DER, &der), error) ||
        !check(gnutls_x509_crt_import(own, &der, GNUTLS_X509_FMT_DER), error))
        return false;
    peer->certificate = g_bytes_new(der.data, der.size);
    return check(gnutls_certificate_allocate_credentials(&peer->x509), error) &&
           check(gnutls_certificate_set_x509_key(peer->x509, &own, 1, key), error);
}

static int on_psk_offered(gnutls_session_t tls, const char *identity, gnutls_datum_t *key)
{
    const TrialPeer *peer = gnutls_session_get_ptr(tls);

    *key = (gnutls_datum_t){ gnutls_malloc(sizeof(peer->psk)), sizeof(peer->psk) };
    if (!key->data)
        return -1;
    memcpy(key->data, peer->psk, sizeof(peer->psk));
    return 0;
}

bool trial_peer_init(TrialPeer *peer, GError **error)
{
    gnutls_datum_t psk = datum_view(peer->psk, sizeof(peer->psk));

    if (!check(gnutls_rnd(GNUTLS_RND_KEY, peer->psk, sizeof(peer->psk)), error) ||
        !check(gnutls_psk_allocate_client_credentials(&peer->psk_client), error) ||
        !check(gnutls_psk_set_client_credentials(peer->psk_client, TRIAL_PSK_IDENTITY, &psk,
                                                 GNUTLS_PSK_KEY_RAW),
               error) ||
        !check(gnutls_psk_allocate_server_credentials(&peer->psk_server), error))
        return false;
    gnutls_psk_set_server_credentials_function(peer->psk_server, on_psk_offered);
    return make_certificate(peer, error);
}

void trial_peer_clear(TrialPeer *peer)
{
    g_clear_pointer(&peer->certificate, g_bytes_unref);
    g_clear_pointer(&peer->x509, gnutls_certificate_free_credentials);
    g_clear_pointer(&peer->psk_client, gnutls_psk_free_client_credentials);
    g_clear_pointer(&peer->psk_server, gnutls_psk_free_server_credentials);
}

static int set_credentials(const TrialPeer *peer, gnutls_session_t tls,
                           const HandshakeParams *params)
{
    if (params->mode == MODE_PSK && params->role == ROLE_SERVER)
        return gnutls_credentials_set(tls, GNUTLS_CRD_PSK, peer->psk_server);
    if (params->mode == MODE_PSK)
        return gnutls_credentials_set(tls, GNUTLS_CRD_PSK, peer->psk_client);
    if (params->mode == MODE_X509 && params->role == ROLE_SERVER)
        gnutls_certificate_server_set_request(tls, GNUTLS_CERT_REQUIRE);
    return gnutls_credentials_set(tls, GNUTLS_CRD_CERTIFICATE, peer->x509);
}

gnutls_session_t trial_peer_session(TrialPeer *peer, const Profile *profile, Mode mode, int fd,
                                    GError **error)
{
    const HandshakeParams params = { .role =
                                         profile->role == ROLE_CLIENT ? ROLE_SERVER : ROLE_CLIENT,
                                     .mode = mode };
    unsigned flags =
        params.role == ROLE_SERVER ? GNUTLS_SERVER : GNUTLS_CLIENT | GNUTLS_FORCE_CLIENT_CERT;
    gnutls_priority_t priority = ciphers_priority_new(profile, &params, error);
    g_auto(gnutls_session_t) tls = NULL;
    bool ok;

    if (!priority)
        return NULL;
    ok = check(gnutls_init(&tls, flags | GNUTLS_NONBLOCK | GNUTLS_NO_SIGNAL | GNUTLS_NO_TICKETS),
               error) &&
         check(gnutls_priority_set(tls, priority), error) &&
         check(set_credentials(peer, tls, &params), error);
    gnutls_priority_deinit(priority);
    if (!ok)
        return NULL;
    gnutls_session_set_ptr(tls, peer);
    gnutls_transport_set_int(tls, fd);
    return g_steal_pointer(&tls);
}
