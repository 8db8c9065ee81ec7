// SPDX-License-Identifier: GPL-2.0-or-later
/* Gives NSS its certificates and PSKs. Peers are judged by our own verifier alone. */
#include "tls/nss/state.h"
#include "tls/session/ciphers.h"

#define SHA384_SIZE 48

static void slot_free(PK11SlotInfo *slot)
{
    nss.PK11_FreeSlot(slot);
}

static void private_key_free(SECKEYPrivateKey *key)
{
    nss.SECKEY_DestroyPrivateKey(key);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PK11SlotInfo, slot_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SECKEYPrivateKey, private_key_free)

/*
 * NSS keeps one certificate for each issuer and serial number, and would refuse a peer's that had
 * those of ours. So our own stays out of its store. Only the CAs of a client go in, since NSS looks
 * there for the chain to send.
 */
static bool import_certificate(NssState *state, const gnutls_datum_t *bytes, GError **error)
{
    SECItem der = nss_item(bytes->data, bytes->size);
    CERTCertificate *certificate = state->chain->len == 0
                                       ? nss.__CERT_DecodeDERCertificate(&der, PR_TRUE, NULL)
                                       : nss.CERT_NewTempCertificate(nss.CERT_GetDefaultCertDB(),
                                                                     &der, NULL, PR_FALSE, PR_TRUE);

    if (certificate)
        g_ptr_array_add(state->chain, certificate);
    if (!certificate)
        return config_error(error, "NSS cannot use our certificate: %s", nss_error_name());
    return true;
}

static bool check_key_type(const Identity *identity, GError **error)
{
    int type = gnutls_pubkey_get_pk_algorithm(identity->chain[0].pubkey, NULL);

    if (type == GNUTLS_PK_RSA || type == GNUTLS_PK_ECDSA)
        return true;
    return fail(
        error, CAUSE_NO_CREDENTIALS,
        "DTLS 1.3 needs an RSA or ECDSA key, and that of \"%s\" is %s; use another, or set dtls.version=1.2",
        identity->subject, gnutls_pk_algorithm_get_name((gnutls_pk_algorithm_t)type));
}

/* Fills state->chain from session->identity, and returns its key. */
static SECKEYPrivateKey *import_identity(Session *session, GError **error)
{
    const Identity *identity = session->identity->identity;
    unsigned count = session->params.role == ROLE_CLIENT ? identity->length : 1;
    NssState *state = session->engine_state;

    if (!check_key_type(identity, error))
        return NULL;
    for (unsigned i = 0; i < count; i++) {
        if (!import_certificate(state, &identity->chain[i].cert, error))
            return NULL;
    }
    return nss_remote_key_new(session, state->chain->pdata[0], error);
}

/* @identity is NULL for the placeholder. */
static bool offer_chain(const NssState *state, const Identity *identity, SECKEYPrivateKey *key,
                        GError **error)
{
    CERTCertificate *own = state->chain->pdata[0];
    SECItem ders[CHAIN_MAX_CERTIFICATES] = { own->derCert };
    CERTCertificateList list = { .certs = ders, .len = identity ? (int)identity->length : 1 };
    const SSLExtraServerCertData extra = { .authType = ssl_auth_null, .certChain = &list };

    for (int i = 1; i < list.len; i++)
        ders[i] = nss_item(identity->chain[i].cert.data, identity->chain[i].cert.size);
    return nss_check(nss.SSL_ConfigServerCert(state->tls, own, key, &extra, sizeof(extra)),
                     CAUSE_NO_CREDENTIALS, "NSS cannot serve with our certificate", error);
}

static SECStatus on_certificate_wanted(void *data, PRFileDesc *tls, CERTDistNames *issuers,
                                       CERTCertificate **certificate, SECKEYPrivateKey **key)
{
    Session *session = data;
    const NssState *state = session->engine_state;
    GError *error = NULL;

    if (session->error || !session_choose_identity(session, false) || !session->identity)
        return SECFailure;
    *key = import_identity(session, &error);
    if (!*key) {
        session_fail(session, error);
        return SECFailure;
    }
    *certificate = nss.CERT_DupCertificate(state->chain->pdata[0]);
    return SECSuccess;
}

static bool verify(Session *session, const CERTCertList *list)
{
    g_autoptr(GArray) chain = g_array_new(false, false, sizeof(gnutls_datum_t));

    for (CERTCertListNode *node = CERT_LIST_HEAD(list); !CERT_LIST_END(node, list);
         node = CERT_LIST_NEXT(node)) {
        gnutls_datum_t der = datum_view(node->cert->derCert.data, node->cert->derCert.len);

        g_array_append_val(chain, der);
    }
    return session_verify_peer(session, (const gnutls_datum_t *)chain->data, chain->len);
}

static SECStatus on_certificate_received(void *data, PRFileDesc *tls, PRBool check_signature,
                                         PRBool is_server)
{
    Session *session = data;
    CERTCertList *list = nss.SSL_PeerCertificateChain(tls);
    bool accepted = false;

    if (!list) {
        session_failf(session, CAUSE_CERT_INVALID, "NSS cannot read the peer's chain: %s",
                      nss_error_name());
        return SECFailure;
    }
    if (session->params.mode == MODE_PSK)
        session_failf(session, CAUSE_PSK_UNKNOWN,
                      "the peer showed a certificate instead of using the PSK \"%s\"",
                      session->outcome.identity);
    else
        accepted = verify(session, list);
    nss.CERT_DestroyCertList(list);
    return accepted ? SECSuccess : SECFailure;
}

SSLHashType nss_psk_hash(const Session *session, const Hello *client_hello)
{
    bool sha384 = client_hello ? client_hello->psk_binder_size == SHA384_SIZE
                               : ciphers_psk_hash(session->outcome.identity) == GNUTLS_MAC_SHA384;

    return sha384 ? ssl_hash_sha384 : ssl_hash_sha256;
}

static bool add_psk(Session *session, const Secret *psk, SSLHashType hash, GError **error)
{
    const NssState *state = session->engine_state;
    const char *identity = session->outcome.identity;
    g_autoptr(PK11SlotInfo) slot = nss.PK11_GetInternalSlot();
    SECItem bytes = nss_item(psk->data, psk->size);
    PK11SymKey *key =
        nss.PK11_ImportSymKey(slot, CKM_HKDF_KEY_GEN, PK11_OriginUnwrap, CKA_DERIVE, &bytes, NULL);
    SECStatus status = SECFailure;

    if (key) {
        status = SSL_AddExternalPsk(state->tls, key, (const uint8_t *)identity,
                                    (unsigned)strlen(identity), hash);
        nss.PK11_FreeSymKey(key);
    }
    return nss_check(status, CAUSE_NO_CREDENTIALS, "NSS cannot use the PSK", error);
}

static bool make_placeholder(gnutls_datum_t *der)
{
    g_auto(gnutls_x509_privkey_t) key = NULL;
    g_auto(gnutls_x509_crt_t) certificate = NULL;

    return gnutls_x509_privkey_init(&key) == 0 && gnutls_x509_crt_init(&certificate) == 0 &&
           gnutls_x509_privkey_generate(key, GNUTLS_PK_ECDSA, 256, 0) == 0 &&
           gnutls_x509_crt_set_key(certificate, key) == 0 &&
           gnutls_x509_crt_set_version(certificate, 1) == 0 &&
           gnutls_x509_crt_set_serial(certificate, "\1", 1) == 0 &&
           gnutls_x509_crt_set_dn(certificate, "CN=tlshd placeholder", NULL) == 0 &&
           gnutls_x509_crt_set_activation_time(certificate, 1) == 0 &&
           gnutls_x509_crt_set_expiration_time(certificate, 1) == 0 &&
           gnutls_x509_crt_sign2(certificate, certificate, key, GNUTLS_DIG_SHA256, 0) == 0 &&

           gnutls_x509_crt_export2(certificate, GNUTLS_X509_FMT_DER, der) == 0;
}

/*
 * NSS will not serve without a certificate, even by PSK or to make a cookie. It gets one whose key
 * is gone, and a handshake that comes to use it is refused.
 */
static SECKEYPrivateKey *import_placeholder(Session *session, GError **error)
{
    NssState *state = session->engine_state;
    static gnutls_datum_t der;

    if (!der.data && !make_placeholder(&der)) {
        g_set_error(error, CAUSE_ERROR, CAUSE_INTERNAL, "cannot make a placeholder certificate");
        return NULL;
    }
    if (import_certificate(state, &der, error))
        return nss_remote_key_new(session, state->chain->pdata[0], error);
    return NULL;
}

/* NSS looks at the first identity alone, and cannot ask for a key, so we look it up beforehand. */
static bool set_server_psk(Session *session, const Hello *hello, GError **error)
{
    gnutls_datum_t identity = datum_view(hello->psk_identity.data, hello->psk_identity.size);
    g_autoptr(Secret) psk = NULL;

    if (!hello->offers_psk)
        return fail(error, CAUSE_PSK_UNKNOWN, "the peer offered no PSK");
    psk = session_find_psk(session, &identity);
    return psk && add_psk(session, psk, nss_psk_hash(session, hello), error);
}

bool nss_is_greeting(const Session *session)
{
    const NssState *state = session->engine_state;

    return session->params.listener == LISTENER_GREET || state->reader.is_first;
}

static bool set_server_credentials(Session *session, const Hello *hello, GError **error)
{
    bool is_greeting = nss_is_greeting(session);
    g_autoptr(SECKEYPrivateKey) key = NULL;
    const Identity *identity = NULL;

    if (!is_greeting && session->params.mode != MODE_PSK) {
        if (!session_choose_identity(session, false))
            return false;
        identity = session->identity->identity;
        key = import_identity(session, error);
    } else if (is_greeting || set_server_psk(session, hello, error)) {
        key = import_placeholder(session, error);
    }
    return key && offer_chain(session->engine_state, identity, key, error);
}

bool nss_set_credentials(Session *session, const Hello *client_hello, GError **error)
{
    const NssState *state = session->engine_state;

    if (!nss_check(nss.SSL_AuthCertificateHook(state->tls, on_certificate_received, session),
                   CAUSE_INTERNAL, "cannot hook into NSS", error))
        return false;
    if (client_hello)
        return set_server_credentials(session, client_hello, error);
    if (session->params.mode == MODE_PSK)
        return add_psk(session, session->psk, nss_psk_hash(session, NULL), error);
    return nss_check(nss.SSL_GetClientAuthDataHook(state->tls, on_certificate_wanted, session),
                     CAUSE_INTERNAL, "cannot hook into NSS", error);
}
