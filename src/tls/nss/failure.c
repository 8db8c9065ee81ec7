// SPDX-License-Identifier: GPL-2.0-or-later
/* Maps NSS's error codes to causes. Failures in our own callbacks were recorded there. */
#include "tls/session/failure.h"
#include "tls/nss/state.h"

#define NO_SUITE "the peer offers no cipher suite and group that we allow"
#define NO_SIGNATURE                                                                               \
    "the peer and NSS share no signature algorithm; DTLS 1.3 needs RSA or ECDSA keys"
#define NO_VERSION "the peer does not speak DTLS 1.3; set dtls.version=1.2 for it"
#define WRONG_KEY "the peer does not hold the key of its certificate"
#define UNREADABLE "NSS cannot read the peer's certificate"

static const struct {
    PRErrorCode code;
    Cause cause;
    const char *text;
} failures[] = {
    { SSL_ERROR_NO_CYPHER_OVERLAP, CAUSE_NO_COMMON_ALGORITHM, NO_SUITE },
    { SSL_ERROR_NO_CIPHERS_SUPPORTED, CAUSE_NO_COMMON_ALGORITHM, NO_SUITE },
    { SSL_ERROR_UNSUPPORTED_SIGNATURE_ALGORITHM, CAUSE_NO_COMMON_ALGORITHM, NO_SIGNATURE },
    { SSL_ERROR_NO_SUPPORTED_SIGNATURE_ALGORITHM, CAUSE_NO_COMMON_ALGORITHM, NO_SIGNATURE },
    { SSL_ERROR_UNSUPPORTED_VERSION, CAUSE_NO_COMMON_ALGORITHM, NO_VERSION },
    { SSL_ERROR_MISSING_PSK_KEY_EXCHANGE_MODES, CAUSE_NO_COMMON_ALGORITHM, NO_SUITE },
    { SSL_ERROR_MISSING_KEY_SHARE, CAUSE_NO_COMMON_ALGORITHM,
      "the peer sent no key share, which NSS needs even with a PSK" },
    { SEC_ERROR_BAD_SIGNATURE, CAUSE_CERT_INVALID, WRONG_KEY },
    { SEC_ERROR_PKCS7_BAD_SIGNATURE, CAUSE_CERT_INVALID, WRONG_KEY },
    { SEC_ERROR_BAD_DER, CAUSE_CERT_INVALID, UNREADABLE },
    { SEC_ERROR_EXTRA_INPUT, CAUSE_CERT_INVALID, UNREADABLE },
    { SEC_ERROR_INVALID_TIME, CAUSE_CERT_INVALID, UNREADABLE },
    { SSL_ERROR_EXTRACT_PUBLIC_KEY_FAILURE, CAUSE_CERT_INVALID, UNREADABLE },
    { SSL_ERROR_WEAK_SERVER_CERT_KEY, CAUSE_CERT_INVALID, "the peer's key is too weak" },
    { SEC_ERROR_REUSED_ISSUER_AND_SERIAL, CAUSE_CERT_INVALID,
      "the peer's certificate has the issuer and serial number of another that is in use" },
    { SEC_ERROR_NO_MEMORY, CAUSE_OVERLOAD, "out of memory" },
    { PR_OUT_OF_MEMORY_ERROR, CAUSE_OVERLOAD, "out of memory" },
    { SEC_ERROR_LIBRARY_FAILURE, CAUSE_INTERNAL, "NSS failed" },
};

void nss_explain(Session *session, PRErrorCode code)
{
    const NssState *state = session->engine_state;

    if (state->alert_received != NO_ALERT) {
        failure_alert_received(session, (gnutls_alert_description_t)state->alert_received);
        return;
    }
    /*
     * The worker may have been replaced since. An alert would tell the client never to try again.
     */
    if (code == SSL_ERROR_RX_MALFORMED_CLIENT_HELLO && !state->reader.is_first &&
        !session->cookie_returned) {
        wire_retract(session->wire);
        session_failf(session, CAUSE_TIMEOUT, STALE_COOKIE);
        return;
    }
    /* The binder is the only hash that a server checks before it has handshake keys. */
    if (code == SSL_ERROR_BAD_HANDSHAKE_HASH_VALUE && session->params.mode == MODE_PSK &&
        !state->send[EPOCH_HANDSHAKE].secret) {
        failure_psk_mismatch(session);
        return;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(failures); i++) {
        if (failures[i].code == code) {
            session_failf(session, failures[i].cause, "%s", failures[i].text);
            return;
        }
    }
    session_failf(session, CAUSE_PROTOCOL_ERROR, "the peer broke the protocol: %s",
                  nss_error_name());
}
