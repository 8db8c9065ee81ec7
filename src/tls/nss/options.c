// SPDX-License-Identifier: GPL-2.0-or-later
/* Sets up an NSS socket's algorithms, extensions and callbacks. */
#include "tls/nss/state.h"
#include "tls/session/ciphers.h"
#include "tls/session/system_priority.h"
#include "tls/wire/cookie.h"

#define MAX_ALPN 255

#define GROUPS_THAT_NSS_LACKS                                                                      \
    (1U << GROUP_SECP256R1_MLKEM768 | 1U << GROUP_SECP384R1_MLKEM1024 | 1U << GROUP_X448)

/* PKCS #1 is for signatures in certificates alone. */
static const struct {
    SSLSignatureScheme code;
    gnutls_sign_algorithm_t in_policy;
} signatures[] = {
    { ssl_sig_ecdsa_secp256r1_sha256, GNUTLS_SIGN_ECDSA_SECP256R1_SHA256 },
    { ssl_sig_ecdsa_secp384r1_sha384, GNUTLS_SIGN_ECDSA_SECP384R1_SHA384 },
    { ssl_sig_ecdsa_secp521r1_sha512, GNUTLS_SIGN_ECDSA_SECP521R1_SHA512 },
    { ssl_sig_rsa_pss_rsae_sha256, GNUTLS_SIGN_RSA_PSS_RSAE_SHA256 },
    { ssl_sig_rsa_pss_rsae_sha384, GNUTLS_SIGN_RSA_PSS_RSAE_SHA384 },
    { ssl_sig_rsa_pss_rsae_sha512, GNUTLS_SIGN_RSA_PSS_RSAE_SHA512 },
    { ssl_sig_rsa_pss_pss_sha256, GNUTLS_SIGN_RSA_PSS_SHA256 },
    { ssl_sig_rsa_pss_pss_sha384, GNUTLS_SIGN_RSA_PSS_SHA384 },
    { ssl_sig_rsa_pss_pss_sha512, GNUTLS_SIGN_RSA_PSS_SHA512 },
    { ssl_sig_rsa_pkcs1_sha256, GNUTLS_SIGN_RSA_SHA256 },
    { ssl_sig_rsa_pkcs1_sha384, GNUTLS_SIGN_RSA_SHA384 },
    { ssl_sig_rsa_pkcs1_sha512, GNUTLS_SIGN_RSA_SHA512 },
};

static bool set_suites(Session *session, PRFileDesc *tls, const Hello *client_hello, GError **error)
{
    bool by_psk = session->params.mode == MODE_PSK;
    bool sha384 = by_psk && nss_psk_hash(session, client_hello) == ssl_hash_sha384;
    SuiteOrder chosen = ciphers_choose_suites(session->profile, session->params.mode);
    uint16_t codes[N_CIPHERS], count = 0;

    for (unsigned i = 0; i < chosen.count; i++) {
        Cipher cipher = chosen.first[i];

        /* NSS has no CCM. */
        if (cipher != CIPHER_AES_128_CCM && (!by_psk || sha384 == (cipher == CIPHER_AES_256_GCM)))
            codes[count++] = algorithm_suites[cipher].code;
    }
    if (count == 0)
        return fail(
            error, CAUSE_NO_COMMON_ALGORITHM,
            "[%s] and the system's crypto policy allow no cipher suite that NSS has for DTLS 1.3%s",
            session->profile->section, by_psk ? " and this PSK's hash" : "");
    return nss_check(SSL_CipherSuiteOrderSet(tls, codes, count), CAUSE_NO_COMMON_ALGORITHM,
                     "the allowed cipher suites", error);
}

static bool set_groups(Session *session, PRFileDesc *tls, GError **error)
{
    /*
     * A client sends a share of its first group. The hybrid's would split the ClientHello, which a
     * server that keeps no state before the cookie cannot take. So it comes last, to be asked for.
     */
    size_t first = session->params.role == ROLE_CLIENT;
    SSLNamedGroup codes[N_GROUPS];
    unsigned count = 0;

    G_STATIC_ASSERT(GROUP_X25519_MLKEM768 == 0);
    for (size_t i = 0; i < N_GROUPS; i++) {
        Group group = (Group)((first + i) % N_GROUPS);

        if (!algorithms_have(GROUPS_THAT_NSS_LACKS, group) &&
            ciphers_allow_group(session->profile, group))
            codes[count++] = (SSLNamedGroup)algorithm_groups[group].code;
    }
    if (count == 0)
        return fail(
            error, CAUSE_NO_COMMON_ALGORITHM,
            "[%s] and the system's crypto policy allow no key exchange group that NSS has for DTLS 1.3",
            session->profile->section);
    return nss_check(nss.SSL_NamedGroupConfig(tls, codes, count), CAUSE_NO_COMMON_ALGORITHM,
                     "the allowed groups", error);
}

static bool set_signatures(PRFileDesc *tls, GError **error)
{
    SSLSignatureScheme codes[G_N_ELEMENTS(signatures)];
    unsigned count = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(signatures); i++) {
        if (system_priority_has_signature(signatures[i].in_policy))
            codes[count++] = signatures[i].code;
    }
    if (count == 0)
        return fail(error, CAUSE_NO_COMMON_ALGORITHM,
                    "the system's crypto policy allows no signature that NSS has for DTLS 1.3");
    return nss_check(nss.SSL_SignatureSchemePrefSet(tls, codes, count), CAUSE_NO_COMMON_ALGORITHM,
                     "the allowed signatures", error);
}

/* NSS would refuse a client that offers only other protocols, but that is for the judge to say. */
static bool set_alpn(const Session *session, PRFileDesc *tls, const Hello *client_hello)
{
    const char *alpn = session_alpn(session);
    uint8_t list[1 + MAX_ALPN];

    if (!alpn || (client_hello && !hello_offers_alpn(client_hello, alpn)))
        return true;
    list[0] = (uint8_t)strnlen(alpn, MAX_ALPN);
    memcpy(list + 1, alpn, list[0]);
    return nss.SSL_SetNextProtoNego(tls, list, 1U + list[0]) == SECSuccess;
}

static bool set_server_name(const Session *session, PRFileDesc *tls)
{
    g_autofree char *name = session_server_name(session);

    return !name || nss.SSL_SetURL(tls, name) == SECSuccess;
}

static void log_secret(Session *session, unsigned epoch, bool ours, const Secret *secret)
{
    static const char *const labels[N_EPOCHS][2] = {
        [EPOCH_HANDSHAKE] = { "SERVER_HANDSHAKE_TRAFFIC_SECRET",
                              "CLIENT_HANDSHAKE_TRAFFIC_SECRET" },
        [EPOCH_DATA] = { "SERVER_TRAFFIC_SECRET_0", "CLIENT_TRAFFIC_SECRET_0" },
    };
    const NssState *state = session->engine_state;
    gnutls_datum_t random = datum_view(state->client_random, RANDOM_SIZE);
    gnutls_datum_t bytes = datum_view(secret->data, secret->size);

    if (session->context->keylog)
        session->context->keylog(labels[epoch][ours == (session->params.role == ROLE_CLIENT)],
                                 &random, &bytes);
}

static void on_secret(PRFileDesc *tls, PRUint16 number, SSLSecretDirection direction,
                      PK11SymKey *secret, void *data)
{
    Session *session = data;
    NssState *state = session->engine_state;
    SSLPreliminaryChannelInfo info;
    const SECItem *bytes;
    Epoch *epoch;

    if (number != EPOCH_HANDSHAKE && number != EPOCH_DATA)
        return;
    epoch = direction == ssl_secret_write ? &state->send[number] : &state->receive[number];
    if (epoch->secret ||
        nss.SSL_GetPreliminaryChannelInfo(tls, &info, sizeof(info)) != SECSuccess ||
        nss.PK11_ExtractKeyValue(secret) != SECSuccess ||
        !protection_init(&epoch->protection, info.cipherSuite, secret)) {
        session_failf(session, CAUSE_UNSUPPORTED,
                      "NSS did not export the session's secrets (%s); is it in FIPS mode?",
                      nss_error_name());
        return;
    }
    bytes = nss.PK11_GetKeyData(secret);
    epoch->secret = secret_new(bytes->data, bytes->len);
    log_secret(session, number, direction == ssl_secret_write, epoch->secret);
}

/* NSS takes any cookie that this process made, so it carries ours, which binds the addresses. */
static SSLHelloRetryRequestAction on_client_hello(PRBool is_first, const PRUint8 *token,
                                                  unsigned size, PRUint8 *retry_token,
                                                  unsigned *retry_size, unsigned room, void *data)
{
    Session *session = data;
    NssState *state = session->engine_state;

    if (is_first && room >= sizeof(Cookie)) {
        Cookie cookie = cookie_make(&session->params, 0);

        memcpy(retry_token, cookie.bytes, sizeof(cookie));
        *retry_size = sizeof(cookie);
        return ssl_hello_retry_request;
    }
    /* A cookie in a first hello would otherwise lead on with the placeholder's certificate. */
    session->cookie_returned =
        !state->reader.is_first && cookie_is_valid(&session->params, token, size);
    if (session->cookie_returned && !nss_is_greeting(session))
        return ssl_hello_retry_accept;
    /* A greeting ends here too, before the key exchange. Its caller sees cookie_returned. */
    session_failf(session, CAUSE_TIMEOUT, STALE_COOKIE);
    return ssl_hello_retry_fail;
}

static void on_alert_received(const PRFileDesc *tls, void *state, const SSLAlert *alert)
{
    ((NssState *)state)->alert_received = alert->description;
}

static void on_alert_sent(const PRFileDesc *tls, void *data, const SSLAlert *alert)
{
    const Session *session = data;
    NssState *state = session->engine_state;

    state->sent_alert = !session->error;
}

static bool set_role(Session *session, PRFileDesc *tls)
{
    if (session->params.role == ROLE_CLIENT)
        return set_server_name(session, tls);
    /* A client keeps its cache, or NSS would not offer a PSK. No ticket ever reaches it. */
    return nss.SSL_OptionSet(tls, SSL_NO_CACHE, PR_TRUE) == SECSuccess &&
           nss.SSL_OptionSet(tls, SSL_REQUEST_CERTIFICATE, session->params.mode == MODE_X509) ==
               SECSuccess &&
           nss.SSL_OptionSet(tls, SSL_REQUIRE_CERTIFICATE, SSL_REQUIRE_NEVER) == SECSuccess &&
           SSL_HelloRetryRequestCallback(tls, on_client_hello, session) == SECSuccess;
}

static bool set_options(Session *session, PRFileDesc *tls, const Hello *client_hello)
{
    const SSLVersionRange only = { SSL_LIBRARY_VERSION_TLS_1_3, SSL_LIBRARY_VERSION_TLS_1_3 };

    return nss.SSL_OptionSet(tls, SSL_SECURITY, PR_TRUE) == SECSuccess &&
           nss.SSL_VersionRangeSet(tls, &only) == SECSuccess &&
           nss.SSL_AlertReceivedCallback(tls, on_alert_received, session->engine_state) ==
               SECSuccess &&
           nss.SSL_AlertSentCallback(tls, on_alert_sent, session) == SECSuccess &&
           SSL_SecretCallback(tls, on_secret, session) == SECSuccess &&
           set_alpn(session, tls, client_hello) && set_role(session, tls);
}

static bool set_up(Session *session, const Hello *client_hello, GError **error)
{
    NssState *state = session->engine_state;
    PRFileDesc *layer = nss_transport_new(session);

    state->tls = layer ? nss.DTLS_ImportFD(NULL, layer) : NULL;
    if (layer && !state->tls)
        nss.PR_Close(layer);
    if (!state->tls || !set_options(session, state->tls, client_hello))
        return fail(error, CAUSE_INTERNAL, "cannot start an NSS session: %s", nss_error_name());
    return set_suites(session, state->tls, client_hello, error) &&
           set_groups(session, state->tls, error) && set_signatures(state->tls, error) &&
           nss_set_credentials(session, client_hello, error) &&
           nss_check(nss.SSL_ResetHandshake(state->tls, client_hello != NULL), CAUSE_INTERNAL,
                     "cannot start an NSS session", error);
}

bool nss_open(Session *session, const Hello *client_hello)
{
    GError *error = NULL;

    if (set_up(session, client_hello, &error))
        return true;
    if (error)
        session_fail(session, error);
    return false;
}
