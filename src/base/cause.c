// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * This table gives each cause its name, the status that the kernel is told, and the advice in the
 * log.
 */
#include "base/cause.h"

#include <errno.h>

#define LOCAL "local"
#define PEER "peer"

/*
 * The NFS client retries ETIMEDOUT and hands anything else to applications as EACCES, so all
 * passing trouble is ETIMEDOUT. EKEYREJECTED must never appear: it makes an NVMe host give up its
 * controller for good, even if the target was only late in loading its keys.
 */
static const CauseInfo causes[N_CAUSES] = {
    [CAUSE_NONE] = { "none", 0, NULL, NULL },
    [CAUSE_INTERNAL] = { "internal", ETIMEDOUT, NULL,
                         "If it repeats, report it as a bug in tlshd." },
    [CAUSE_TIMEOUT] = { "timeout", ETIMEDOUT, NULL,
                        "Check the network path, and that the peer's handshake daemon runs." },
    [CAUSE_PEER_CLOSED] = { "peer-closed", ETIMEDOUT, NULL,
                            "The peer gave no reason; read its log." },
    [CAUSE_PEER_INTERNAL_ERROR] = { "peer-internal-error", ETIMEDOUT, PEER,
                                    "The fault is on the peer; read its log." },
    [CAUSE_PEER_REFUSED] = { "peer-refused", EACCES, PEER, "The peer's log has the full reason." },
    [CAUSE_OVERLOAD] = { "overload", ETIMEDOUT, LOCAL,
                         "If the load is legitimate, raise [limits] in the configuration, or the service's memory and descriptor limits." },
    [CAUSE_CHILD_DIED] = { "child-died", ETIMEDOUT, NULL,
                           "The process is replaced. If it repeats, report it as a bug in tlshd." },
    [CAUSE_STOPPING] = { "stopping", ETIMEDOUT, NULL,
                         "The connection is tried again once tlshd is back." },
    [CAUSE_TOKEN_UNAVAILABLE] = { "token-unavailable", ETIMEDOUT, NULL,
                                  "Check that the token is present and that tlshd's signer may use it. tlshd keeps trying." },
    [CAUSE_FILE_UNAVAILABLE] = { "file-unavailable", ETIMEDOUT, NULL,
                                 "Bring that file system back, or move the file to a local disk." },
    [CAUSE_CRL_UNAVAILABLE] = { "crl-unavailable", ETIMEDOUT, NULL,
                                "Check that tlshd-fetch runs and can reach that URL; tlshdctl status says why not." },
    [CAUSE_OCSP_UNAVAILABLE] = { "ocsp-unavailable", ETIMEDOUT, NULL,
                                 "Check that tlshd-fetch runs and can reach the OCSP responder." },
    [CAUSE_DNS_UNAVAILABLE] = { "dns-unavailable", ETIMEDOUT, NULL,
                                "Check that tlshd-fetch runs and can reach a name server that passes DNSSEC records on." },
    [CAUSE_PROTOCOL_ERROR] = { "protocol-error", EACCES, LOCAL,
                               "Check that the peer is set up for TLS on this port." },
    [CAUSE_NO_COMMON_ALGORITHM] = { "no-common-algorithm", EACCES, LOCAL,
                                    "Enable a protocol version, cipher suite, group and key type that both ends have." },
    [CAUSE_BAD_SNI] = { "bad-sni", EACCES, LOCAL,
                        "On that client, mount by name rather than by address, or upgrade its tlshd." },
    [CAUSE_CERT_UNTRUSTED] = { "cert-untrusted", EACCES, LOCAL,
                               "Add the issuing CA to x509.truststore, or have the peer send its intermediate certificates." },
    [CAUSE_CERT_EXPIRED] = { "cert-expired", EACCES, LOCAL,
                             "Renew that certificate, or correct this host's clock." },
    [CAUSE_CERT_NOT_YET_VALID] = { "cert-not-yet-valid", EACCES, LOCAL,
                                   "Check the clocks of this host and of the CA." },
    [CAUSE_CERT_REVOKED] = { "cert-revoked", EACCES, LOCAL,
                             "If the peer is legitimate, issue it a new certificate." },
    [CAUSE_CRL_MISSING] = { "crl-missing", EACCES, LOCAL,
                            "Add a current CRL from that CA to x509.crl." },
    [CAUSE_OCSP_UNKNOWN] = { "ocsp-unknown", EACCES, LOCAL,
                             "Set x509.ocsp_url to a responder that knows the certificate, or have the certificate issued again." },
    [CAUSE_DANE_REQUIRED] = { "dane-required", EACCES, LOCAL,
                              "Mount by name, and publish a signed TLSA record with usage 3 for that name and port." },
    [CAUSE_DANE_BOGUS] = { "dane-bogus", EACCES, LOCAL,
                           "Check the zone's signatures, this host's clock and dane.trust_anchor." },
    [CAUSE_DANE_MISMATCH] = { "dane-mismatch", EACCES, LOCAL,
                              "If the server changed its key on purpose, publish a TLSA record for the new one." },
    [CAUSE_CERT_PURPOSE] = { "cert-purpose", EACCES, LOCAL,
                             "Reissue the certificate with a key usage that suits the peer's role." },
    [CAUSE_CERT_NAME] = { "cert-name", EACCES, LOCAL,
                          "Connect by a name that the certificate lists, or reissue it with this one as a subject alternative name." },
    [CAUSE_CERT_INVALID] = { "cert-invalid", EACCES, LOCAL,
                             "Reissue the peer's certificate or fix its chain." },
    [CAUSE_CERT_REQUIRED] = { "cert-required", EACCES, LOCAL,
                              "Give that client a certificate, and mount with xprtsec=mtls." },
    [CAUSE_CERT_PIN] = { "cert-pin", EACCES, LOCAL,
                         "If the peer changed its key on purpose, add the new one as x509.pin." },
    [CAUSE_CERT_ADDRESS] = { "cert-address", EACCES, LOCAL,
                             "If that address really is the client's, reissue its certificate with it as a subject alternative name." },
    [CAUSE_ALPN_REQUIRED] = { "alpn-required", EACCES, LOCAL,
                              "Upgrade the peer, or turn off rfc9289.strict in a section for it." },
    [CAUSE_POLICY_DENIED] = { "policy-denied", EACCES, LOCAL,
                              "If the peer is legitimate, change the allow and deny rules, and reload tlshd." },
    [CAUSE_NO_CREDENTIALS] = { "no-credentials", EACCES, LOCAL,
                               "Fix that setting or file; tlshd needs no restart." },
    [CAUSE_PSK_UNKNOWN] = { "psk-unknown", EACCES, LOCAL,
                            "Load a PSK with exactly that identity, as with nvme check-tls-key --insert." },
    [CAUSE_PSK_MISMATCH] = { "psk-mismatch", EACCES, LOCAL, "Load the same PSK on both ends." },
    [CAUSE_UNSUPPORTED] = { "unsupported", EOPNOTSUPP, LOCAL,
                            "This kernel or this build of tlshd cannot serve the request." },
    [CAUSE_KTLS_FAILED] = { "ktls-failed", EOPNOTSUPP, LOCAL,
                            "Check that the kernel has CONFIG_TLS and this cipher." },
};

G_DEFINE_QUARK(tlshd_cause, cause)

const CauseInfo *cause_info(Cause cause)
{
    g_assert((unsigned)cause < N_CAUSES);
    return &causes[cause];
}

/* musl has no strerrorname_np(). */
const char *cause_status_name(Cause cause)
{
    switch (cause_info(cause)->status) {
    case EACCES:
        return "EACCES";
    case EOPNOTSUPP:
        return "EOPNOTSUPP";
    case ETIMEDOUT:
        return "ETIMEDOUT";
    default:
        return "0";
    }
}

Cause cause_of(const GError *error)
{
    if (!error)
        return CAUSE_NONE;
    return error->domain == CAUSE_ERROR ? (Cause)error->code : CAUSE_INTERNAL;
}

void cause_set_errno(GError **error, int errnum, const char *what)
{
    bool scarce = errnum == ENOMEM || errnum == ENOBUFS || errnum == EMFILE || errnum == ENFILE ||
                  errnum == ETOOMANYREFS;

    g_set_error(error, CAUSE_ERROR, scarce ? CAUSE_OVERLOAD : CAUSE_INTERNAL, "%s: %s", what,
                g_strerror(errnum));
}
