// SPDX-License-Identifier: GPL-2.0-or-later
/* Says what a peer's alerts mean, and words the other failures that any engine can meet. */
#include "tls/session/failure.h"

#include "tls/session/ciphers.h"

static const struct {
    gnutls_alert_description_t alert;
    const char *name;
    const char *meaning;
    const char *psk_meaning; /* This is the meaning in a PSK handshake, where that differs. */
} received[] = {
    { GNUTLS_A_HANDSHAKE_FAILURE, "handshake_failure",
      "it lacks usable credentials, or shares no algorithm with us",
      "it does not know our PSK, or shares no algorithm with us" },
    { GNUTLS_A_BAD_CERTIFICATE, "bad_certificate",
      "it does not accept our certificate, or wants another name in it", NULL },
    { GNUTLS_A_UNSUPPORTED_CERTIFICATE, "unsupported_certificate",
      "our certificate's type or purpose does not suit it", NULL },
    { GNUTLS_A_CERTIFICATE_REVOKED, "certificate_revoked",
      "it says that our certificate is revoked", NULL },
    { GNUTLS_A_CERTIFICATE_EXPIRED, "certificate_expired",
      "by its clock our certificate has expired or is not yet valid", NULL },
    { GNUTLS_A_CERTIFICATE_UNKNOWN, "certificate_unknown", "it does not accept our certificate",
      NULL },
    { GNUTLS_A_ILLEGAL_PARAMETER, "illegal_parameter", "it objects to a value that we sent",
      "it does not know our PSK identity, or has another secret for it" },
    { GNUTLS_A_UNKNOWN_CA, "unknown_ca", "it does not trust the CA of our certificate", NULL },
    { GNUTLS_A_ACCESS_DENIED, "access_denied", "its policy does not let us in", NULL },
    { GNUTLS_A_DECODE_ERROR, "decode_error", "it could not parse what we sent",
      "it could not parse our offer of a PSK" },
    { GNUTLS_A_DECRYPT_ERROR, "decrypt_error",
      "it could not verify a signature of ours or of our CA",
      "it does not know our PSK identity, or has another secret for it" },
    { GNUTLS_A_PROTOCOL_VERSION, "protocol_version", "it does not speak our protocol version",
      NULL },
    { GNUTLS_A_INSUFFICIENT_SECURITY, "insufficient_security", "it shares no algorithm with us",
      NULL },
    { GNUTLS_A_UNRECOGNIZED_NAME, "unrecognized_name",
      "it does not serve the name that we asked for", NULL },
    { GNUTLS_A_UNKNOWN_PSK_IDENTITY, "unknown_psk_identity", "it does not know our PSK identity",
      NULL },
    { GNUTLS_A_CERTIFICATE_REQUIRED, "certificate_required", "it requires a client certificate",
      NULL },
    { GNUTLS_A_NO_APPLICATION_PROTOCOL, "no_application_protocol", "it wants another ALPN protocol",
      NULL },
};

const char *failure_psk_hash_remark(const Session *session)
{
    if (session->params.mode != MODE_PSK || session->params.datagram ||
        ciphers_psk_hash(session->outcome.identity) != GNUTLS_MAC_SHA384)
        return "";
#if HAVE_PSK_HASH_CHOICE
    return "; or the peer has an older GnuTLS, which binds even a SHA-384 PSK with SHA-256";
#else
    return "; or the peer binds this SHA-384 PSK with SHA-384, which this host's GnuTLS is too old to do: use a SHA-256 PSK, or upgrade GnuTLS and rebuild tlshd";
#endif
}

/* A server that lacks DTLS 1.3 finds no suite that it knows in our ClientHello. */
static const char *version_remark(const Session *session, gnutls_alert_description_t alert)
{
    if (!session->params.datagram || session->params.role != ROLE_CLIENT ||
        session->profile->dtls_version != DTLS_1_3 ||
        (alert != GNUTLS_A_HANDSHAKE_FAILURE && alert != GNUTLS_A_PROTOCOL_VERSION &&
         alert != GNUTLS_A_INSUFFICIENT_SECURITY))
        return "";
    return "; if it lacks DTLS 1.3, set dtls.version=1.2 for it";
}

void failure_alert_received(Session *session, gnutls_alert_description_t alert)
{
    const char *text = gnutls_alert_get_name(alert);

    if (alert == GNUTLS_A_INTERNAL_ERROR) {
        session_failf(session, CAUSE_PEER_INTERNAL_ERROR, "it sent the alert internal_error");
        return;
    }
    if (alert == GNUTLS_A_CLOSE_NOTIFY || alert == GNUTLS_A_USER_CANCELED) {
        session_failf(session, CAUSE_PEER_CLOSED, "the peer broke off the handshake");
        return;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(received); i++) {
        bool about_psk = session->params.mode == MODE_PSK && received[i].psk_meaning;

        if (received[i].alert == alert) {
            session_failf(session, CAUSE_PEER_REFUSED, "%s (alert %s)%s%s",
                          about_psk ? received[i].psk_meaning : received[i].meaning,
                          received[i].name, about_psk ? failure_psk_hash_remark(session) : "",
                          version_remark(session, alert));
            return;
        }
    }
    session_failf(session, CAUSE_PEER_REFUSED, "it sent alert %u (%s)", alert,
                  text ? text : "unknown");
}

void failure_too_large(Session *session)
{
    session_failf(session, CAUSE_PROTOCOL_ERROR,
                  "the peer's handshake is over the limit of %zu KiB", HANDSHAKE_MAX_BYTES / KIB);
}

void failure_psk_mismatch(Session *session)
{
    session_failf(session, CAUSE_PSK_MISMATCH, "the peer has another secret for the PSK \"%s\"%s",
                  session->outcome.identity, failure_psk_hash_remark(session));
}

void failure_psk_unused(Session *session)
{
    session_failf(session, CAUSE_PSK_UNKNOWN, "the peer finished without the PSK \"%s\"",
                  session->outcome.identity);
}
