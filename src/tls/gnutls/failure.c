// SPDX-License-Identifier: GPL-2.0-or-later
/* Maps GnuTLS's error codes to causes. Failures in our own callbacks were recorded there. */
#include "tls/session/failure.h"
#include "tls/gnutls/failure.h"
#include "tls/gnutls/state.h"

#include <string.h>

/*
 * OpenSSL's client rejects a certificate with an unencrypted alert, which GnuTLS, by then holding
 * handshake keys, reports as a record that does not decrypt.
 */
static bool plain_alert(const GnutlsState *state, gnutls_alert_description_t *alert)
{
    static const uint8_t header[] = { CONTENT_ALERT, 3, 3, 0, 2 };

    *alert = state->last_read[ALERT_RECORD_SIZE - 1];
    return memcmp(state->last_read, header, sizeof(header)) == 0;
}

/* Returns a remark about a peer that has not said a word of TLS. On TCP, a PSK means NVMe. */
static const char *plain_nvme_remark(const Session *session)
{
    if (session->params.mode != MODE_PSK || session->params.datagram)
        return "";
    if (session->params.role == ROLE_SERVER)
        return "; a host speaks NVMe/TCP without TLS unless it connects with --tls";
    return "; a target does that if its tlshd is not running, or its port's addr_tsas is not tls1.3";
}

static void explain_closed(Session *session, const GnutlsState *state)
{
    bool is_client = session->params.role == ROLE_CLIENT;

    session_failf(session, CAUSE_PEER_CLOSED, "the connection %s%s%s: %s%s%s",
                  state->io_errno ? "broke (" : "was closed",
                  state->io_errno ? g_strerror(state->io_errno) : "", state->io_errno ? ")" : "",
                  session->engine->progress(session),
                  is_client && state->bytes_read == 0 ? plain_nvme_remark(session) : "",
                  is_client ? failure_psk_hash_remark(session) : "");
}

static void explain_negotiation(Session *session, const GnutlsState *state)
{
    bool old_version = session->params.role == ROLE_SERVER
                           ? !state->hello.offers_tls13
                           : state->result == GNUTLS_E_UNSUPPORTED_VERSION_PACKET;

    if (old_version && !session->params.datagram)
        session_failf(session, CAUSE_NO_COMMON_ALGORITHM, "the peer does not speak TLS 1.3");
    else if (state->result == GNUTLS_E_UNSUPPORTED_VERSION_PACKET && session->params.datagram)
        session_failf(session, CAUSE_NO_COMMON_ALGORITHM, "the peer does not speak DTLS 1.2");
    else if (state->result == GNUTLS_E_NO_COMMON_KEY_SHARE)
        session_failf(session, CAUSE_NO_COMMON_ALGORITHM,
                      "the peer offers no key exchange group that we allow");
    else
        session_failf(
            session, CAUSE_NO_COMMON_ALGORITHM,
            "the peer offers no cipher suite, group and signature that suit us and our credentials%s",
            failure_psk_hash_remark(session));
}

static void explain_protocol(Session *session, const GnutlsState *state)
{
    bool is_tls = state->first_byte == CONTENT_HANDSHAKE || state->first_byte == CONTENT_ALERT;

    if (state->bytes_read > 0 && !is_tls)
        session_failf(session, CAUSE_PROTOCOL_ERROR, "what the peer sent is not TLS%s",
                      plain_nvme_remark(session));
    else
        session_failf(session, CAUSE_PROTOCOL_ERROR, "the peer broke the protocol: %s",
                      gnutls_strerror(state->result));
}

/* GnuTLS stops at the key usage before it asks for our verdict, which names the certificate. */
static void explain_key_usage(Session *session, const GnutlsState *state)
{
    unsigned length = 0;

    if (!gnutls_certificate_get_peers(state->tls, &length) || gtls_verify(session))
        session_failf(session, CAUSE_CERT_PURPOSE,
                      "a certificate's key usage does not allow digitalSignature");
}

/* A wrong binder is reported as an illegal parameter, while the ClientHello is being read. */
static bool binder_failed(const GnutlsState *state)
{
    return state->found_psk &&
           gnutls_handshake_get_last_in(state->tls) == GNUTLS_HANDSHAKE_CLIENT_HELLO &&
           (state->result == GNUTLS_E_RECEIVED_ILLEGAL_PARAMETER ||
            state->result == GNUTLS_E_DECRYPTION_FAILED);
}

static void explain_code(Session *session, const GnutlsState *state)
{
    switch (state->result) {
    case GNUTLS_E_FATAL_ALERT_RECEIVED:
    case GNUTLS_E_WARNING_ALERT_RECEIVED:
        failure_alert_received(session, gnutls_alert_get(state->tls));
        break;
    case GNUTLS_E_PREMATURE_TERMINATION:
    case GNUTLS_E_SESSION_EOF:
    case GNUTLS_E_PULL_ERROR:
    case GNUTLS_E_PUSH_ERROR:
        explain_closed(session, state);
        break;
    case GNUTLS_E_MEMORY_ERROR:
        session_failf(session, CAUSE_OVERLOAD, "out of memory");
        break;
    case GNUTLS_E_RECEIVED_DISALLOWED_NAME:
        session_failf(
            session, CAUSE_BAD_SNI,
            "the client sent the server name \"%s\", which is not a DNS name, and GnuTLS cannot accept it",
            state->hello.server_name);
        break;
    case GNUTLS_E_UNSUPPORTED_VERSION_PACKET:
        if (state->first_byte != CONTENT_HANDSHAKE) {
            explain_protocol(session, state);
            break;
        }
        G_GNUC_FALLTHROUGH;
    case GNUTLS_E_NO_CIPHER_SUITES:
    case GNUTLS_E_UNKNOWN_CIPHER_SUITE:
    case GNUTLS_E_NO_COMMON_KEY_SHARE:
    case GNUTLS_E_NO_PRIORITIES_WERE_SET:
    case GNUTLS_E_UNSUPPORTED_SIGNATURE_ALGORITHM:
    case GNUTLS_E_UNKNOWN_PK_ALGORITHM:
    case GNUTLS_E_INCOMPATIBLE_SIG_WITH_KEY:
    case GNUTLS_E_INSUFFICIENT_CREDENTIALS:
    case GNUTLS_E_INSUFFICIENT_SECURITY:
        explain_negotiation(session, state);
        break;
    case GNUTLS_E_KEY_USAGE_VIOLATION:
        explain_key_usage(session, state);
        break;
    case GNUTLS_E_PK_SIG_VERIFY_FAILED:
        session_failf(session, CAUSE_CERT_INVALID,
                      "the peer does not hold the key of its certificate");
        break;
    case GNUTLS_E_HANDSHAKE_TOO_LARGE:
        failure_too_large(session);
        break;
    default:
        explain_protocol(session, state);
    }
}

void gtls_fail(Session *session, int result)
{
    GnutlsState *state = session->engine_state;
    gnutls_alert_description_t alert;

    state->result = result;
    if (plain_alert(state, &alert))
        failure_alert_received(session, alert);
    /* If this happens within a record, GnuTLS blames the record's length. */
    else if (state->saw_end || state->io_errno)
        explain_closed(session, state);
    else if (binder_failed(state))
        failure_psk_mismatch(session);
    else
        explain_code(session, state);
}
