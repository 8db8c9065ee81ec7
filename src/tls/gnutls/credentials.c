// SPDX-License-Identifier: GPL-2.0-or-later
/* These are GnuTLS's callbacks for certificates, signatures and PSKs. */
#include "tls/gnutls/state.h"
#include "tls/session/ciphers.h"

#include <string.h>

static int hand_over(const Secret *secret, gnutls_datum_t *out)
{
    out->data = gnutls_malloc(secret->size);
    if (!out->data)
        return GNUTLS_E_MEMORY_ERROR;
    memcpy(out->data, secret->data, secret->size);
    out->size = (unsigned)secret->size;
    return 0;
}

static int sign(Session *session, gnutls_sign_algorithm_t algorithm, bool is_hash,
                const gnutls_datum_t *data, gnutls_datum_t *out)
{
    GError *error = NULL;
    g_autoptr(Secret) signature = session->hooks->sign(session->owner, session->identity_ref,
                                                       algorithm, is_hash, data, &error);

    if (signature)
        return hand_over(signature, out);
    session_fail(session, error);
    return GNUTLS_E_PK_SIGN_FAILED;
}

static int sign_data(gnutls_privkey_t key, gnutls_sign_algorithm_t algorithm, void *session,
                     unsigned flags, const gnutls_datum_t *data, gnutls_datum_t *out)
{
    return sign(session, algorithm, false, data, out);
}

static int sign_hash(gnutls_privkey_t key, gnutls_sign_algorithm_t algorithm, void *session,
                     unsigned flags, const gnutls_datum_t *hash, gnutls_datum_t *out)
{
    return sign(session, algorithm, true, hash, out);
}

static gnutls_pk_algorithm_t key_type(const Identity *identity, unsigned *bits)
{
    return (gnutls_pk_algorithm_t)gnutls_pubkey_get_pk_algorithm(identity->chain[0].pubkey, bits);
}

static int describe_key(gnutls_privkey_t key, unsigned question, void *data)
{
    const Session *session = data;
    unsigned bits;
    gnutls_pk_algorithm_t type = key_type(session->identity->identity, &bits);

    if (question & GNUTLS_PRIVKEY_INFO_HAVE_SIGN_ALGO)
        return (int)gnutls_sign_supports_pk_algorithm(GNUTLS_FLAGS_TO_SIGN_ALGO(question), type);
    if (question & GNUTLS_PRIVKEY_INFO_PK_ALGO)
        return (int)type;
    if (question & GNUTLS_PRIVKEY_INFO_PK_ALGO_BITS)
        return (int)bits;
    return GNUTLS_E_UNKNOWN_PK_ALGORITHM;
}

bool gtls_peer_takes_post_quantum(Session *session)
{
    gnutls_session_t tls = ((GnutlsState *)session->engine_state)->tls;
    Credential *credential =
        session->params.datagram ? NULL : session_post_quantum_identity(session);
    const Identity *identity = credential ? credential_identity(credential, NULL) : NULL;
    gnutls_sign_algorithm_t algorithm;

    for (size_t i = 0; identity && gnutls_sign_algorithm_get_requested(tls, i, &algorithm) >= 0;
         i++) {
        if (gnutls_sign_supports_pk_algorithm(algorithm, key_type(identity, NULL)))
            return true;
    }
    return false;
}

static int on_certificate_wanted(gnutls_session_t tls, const gnutls_datum_t *issuers, int n_issuers,
                                 const gnutls_pk_algorithm_t *types, int n_types,
                                 gnutls_pcert_st **chain, unsigned *length, gnutls_privkey_t *key)
{
    Session *session = gnutls_session_get_ptr(tls);
    GnutlsState *state = session->engine_state;

    *chain = NULL;
    *length = 0;
    *key = NULL;
    /* After a HelloRetryRequest this is asked again, and the answer must not change. */
    if (!session->identity &&
        !session_choose_identity(session, gtls_peer_takes_post_quantum(session)))
        return -1;
    if (!session->identity)
        return 0;
    if (!state->remote_key &&
        (gnutls_privkey_init(&state->remote_key) < 0 ||
         gnutls_privkey_import_ext4(state->remote_key, session, sign_data, sign_hash, NULL, NULL,
                                    describe_key, 0) < 0)) {
        session_failf(session, CAUSE_NO_CREDENTIALS,
                      "GnuTLS cannot sign with a key of our certificate's type");
        return -1;
    }
    *chain = session->identity->identity->chain;
    *length = session->identity->identity->length;
    *key = state->remote_key;
    return 0;
}

bool gtls_verify(Session *session)
{
    GnutlsState *state = session->engine_state;
    unsigned length = 0;
    const gnutls_datum_t *chain = gnutls_certificate_get_peers(state->tls, &length);
    gnutls_datum_t staple;

    /*
     * GnuTLS keeps the certificates of a ticket that it opened and passed over, and reports them
     * for a client that then shows none. Anyone can copy a ticket off the wire. Counting the client
     * as anonymous would not do, since its own ticket would carry those certificates.
     */
    if (state->resumption && state->owes_proof && chain && length > 0) {
        session_failf(
            session, CAUSE_CERT_INVALID,
            "the client offered a session ticket that holds a certificate, but it neither resumed that session nor showed a certificate");
        return false;
    }
    if (state->verified)
        return true;
    if (session->profile->ocsp != OCSP_OFF && !session->staple &&
        gnutls_ocsp_status_request_get2(state->tls, 0, &staple) >= 0)
        session->staple = g_bytes_new(staple.data, staple.size);
    state->verified = session_verify_peer(session, chain, chain ? length : 0);
    return state->verified;
}

/*
 * The peer is judged this early so that a client shows its own certificate only to a server that it
 * trusts.
 */
static int on_certificate_received(gnutls_session_t tls)
{
    return gtls_verify(gnutls_session_get_ptr(tls)) ? 0 : GNUTLS_E_CERTIFICATE_ERROR;
}

static int on_psk_offered(gnutls_session_t tls, const gnutls_datum_t *identity, gnutls_datum_t *key)
{
    Session *session = gnutls_session_get_ptr(tls);
    GnutlsState *state = session->engine_state;
    const Secret *psk = gtls_find_psk(session, identity);

    state->found_psk = psk != NULL;
    return psk && hand_over(psk, key) == 0 ? 0 : -1;
}

static int set_certificates(Session *session, GnutlsState *state)
{
    int result = gnutls_certificate_allocate_credentials(&state->certificates);

    if (result < 0)
        return result;
    gnutls_certificate_set_retrieve_function2(state->certificates, on_certificate_wanted);
    gnutls_certificate_set_verify_function(state->certificates, on_certificate_received);
    if (session->params.role == ROLE_SERVER && session->params.mode == MODE_X509)
        gnutls_certificate_server_set_request(state->tls, GNUTLS_CERT_REQUEST);
    return gnutls_credentials_set(state->tls, GNUTLS_CRD_CERTIFICATE, state->certificates);
}

static int set_client_psk(Session *session, GnutlsState *state)
{
    const char *name = session->outcome.identity;
    gnutls_datum_t identity = datum_view(name, strlen(name));
    gnutls_datum_t key = datum_view(session->psk->data, session->psk->size);
#if HAVE_PSK_HASH_CHOICE
    int result =
        gnutls_psk_allocate_client_credentials2(&state->psk_client, ciphers_psk_hash(name));
#else
    int result = gnutls_psk_allocate_client_credentials(&state->psk_client);
#endif

    if (result >= 0)
        result = gnutls_psk_set_client_credentials2(state->psk_client, &identity, &key,
                                                    GNUTLS_PSK_KEY_RAW);
    if (result < 0)
        return result;
    return gnutls_credentials_set(state->tls, GNUTLS_CRD_PSK, state->psk_client);
}

static int set_server_psk(const Session *session, GnutlsState *state)
{
#if HAVE_PSK_HASH_CHOICE
    /* If GnuTLS is given no hash, it chooses by the length of the client's binder. */
    int result = gnutls_psk_allocate_server_credentials2(&state->psk_server, GNUTLS_MAC_UNKNOWN);
#else
    int result = gnutls_psk_allocate_server_credentials(&state->psk_server);
#endif

    if (result < 0)
        return result;
    gnutls_psk_set_server_credentials_function2(state->psk_server, on_psk_offered);
    if (!session->params.datagram)
        gnutls_handshake_set_post_client_hello_function(state->tls, gtls_choose_psk);
    return gnutls_credentials_set(state->tls, GNUTLS_CRD_PSK, state->psk_server);
}

int gtls_set_credentials(Session *session)
{
    GnutlsState *state = session->engine_state;

    if (session->params.mode != MODE_PSK)
        return set_certificates(session, state);
    if (session->params.role == ROLE_CLIENT)
        return set_client_psk(session, state);
    return set_server_psk(session, state);
}

void gtls_free_credentials(GnutlsState *state)
{
    g_clear_pointer(&state->remote_key, gnutls_privkey_deinit);
    g_clear_pointer(&state->certificates, gnutls_certificate_free_credentials);
    g_clear_pointer(&state->psk_client, gnutls_psk_free_client_credentials);
    g_clear_pointer(&state->psk_server, gnutls_psk_free_server_credentials);
    g_clear_pointer(&state->chosen_psk, secret_free);
}

bool gtls_export_key(const GnutlsState *state, bool receive, TrafficKey *out)
{
    gnutls_datum_t iv, key;

    if (gnutls_record_get_state(state->tls, receive, NULL, &iv, &key, out->sequence) < 0 ||
        iv.size > sizeof(out->iv) || key.size > sizeof(out->key))
        return false;
    memcpy(out->iv, iv.data, iv.size);
    memcpy(out->key, key.data, key.size);
    return true;
}
