// SPDX-License-Identifier: GPL-2.0-or-later
/* This table maps causes to alerts. */
#include "tls/wire/alerts.h"

/*
 * Passing trouble gets no alert: ktls-utils' clients retry only after a plain close. An unknown
 * PSK gets the alert of a wrong one. That hides which identities exist, and newer ktls-utils turn
 * unknown_psk_identity into the status that makes an NVMe host stop reconnecting.
 */
static const gnutls_alert_description_t sent[N_CAUSES] = {
    [CAUSE_PROTOCOL_ERROR] = GNUTLS_A_DECODE_ERROR,
    [CAUSE_NO_COMMON_ALGORITHM] = GNUTLS_A_HANDSHAKE_FAILURE,
    [CAUSE_BAD_SNI] = GNUTLS_A_ILLEGAL_PARAMETER,
    [CAUSE_CERT_UNTRUSTED] = GNUTLS_A_UNKNOWN_CA,
    [CAUSE_CERT_EXPIRED] = GNUTLS_A_CERTIFICATE_EXPIRED,
    [CAUSE_CERT_NOT_YET_VALID] = GNUTLS_A_CERTIFICATE_EXPIRED,
    [CAUSE_CERT_REVOKED] = GNUTLS_A_CERTIFICATE_REVOKED,
    [CAUSE_CRL_MISSING] = GNUTLS_A_CERTIFICATE_UNKNOWN,
    [CAUSE_OCSP_UNKNOWN] = GNUTLS_A_CERTIFICATE_UNKNOWN,
    [CAUSE_DANE_MISMATCH] = GNUTLS_A_BAD_CERTIFICATE,
    [CAUSE_CERT_PURPOSE] = GNUTLS_A_UNSUPPORTED_CERTIFICATE,
    [CAUSE_CERT_NAME] = GNUTLS_A_BAD_CERTIFICATE,
    [CAUSE_CERT_INVALID] = GNUTLS_A_BAD_CERTIFICATE,
    [CAUSE_CERT_REQUIRED] = GNUTLS_A_CERTIFICATE_REQUIRED,
    [CAUSE_CERT_PIN] = GNUTLS_A_BAD_CERTIFICATE,
    [CAUSE_CERT_ADDRESS] = GNUTLS_A_BAD_CERTIFICATE,
    [CAUSE_ALPN_REQUIRED] = GNUTLS_A_NO_APPLICATION_PROTOCOL,
    [CAUSE_POLICY_DENIED] = GNUTLS_A_ACCESS_DENIED,
    [CAUSE_NO_CREDENTIALS] = GNUTLS_A_HANDSHAKE_FAILURE,
    [CAUSE_PSK_UNKNOWN] = GNUTLS_A_DECRYPT_ERROR,
    [CAUSE_PSK_MISMATCH] = GNUTLS_A_DECRYPT_ERROR,
    [CAUSE_UNSUPPORTED] = GNUTLS_A_HANDSHAKE_FAILURE,
};

bool alerts_for_cause(Cause cause, gnutls_alert_description_t *alert)
{
    *alert = sent[cause];
    /* A cause without a row reads as zero, which is close_notify. */
    return *alert != GNUTLS_A_CLOSE_NOTIFY;
}
