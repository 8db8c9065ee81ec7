// SPDX-License-Identifier: GPL-2.0-or-later
/* Checking a chain's path, revocation, dates, purpose and names, and wording each fault. */
#include "tls/verify.h"

#include "base/text.h"
#include "creds/crl.h"

#include <string.h>
#include <time.h>

/* RFC 9289, section 7.3. */
#define KP_RPC_TLS_CLIENT "1.3.6.1.5.5.7.3.33"
#define KP_RPC_TLS_SERVER "1.3.6.1.5.5.7.3.34"

#define DATE_FAULTS (GNUTLS_CERT_EXPIRED | GNUTLS_CERT_NOT_ACTIVATED)

/* GnuTLS checks one purpose at a time, and takes a certificate that lists none as fit for all. */
static bool path_status(const Peer *peer, gnutls_x509_trust_list_t list, Role our_role,
                        unsigned flags, unsigned *status, GError **error)
{
    static const char *const purposes[N_ROLES][2] = {
        [ROLE_CLIENT] = { GNUTLS_KP_TLS_WWW_SERVER, KP_RPC_TLS_SERVER },
        [ROLE_SERVER] = { GNUTLS_KP_TLS_WWW_CLIENT, KP_RPC_TLS_CLIENT },
    };

    /* Keys weaker than GnuTLS's default priorities allow in a handshake are refused here too. */
    flags |= GNUTLS_PROFILE_TO_VFLAGS(GNUTLS_PROFILE_LOW);
    *status = GNUTLS_CERT_INVALID | GNUTLS_CERT_PURPOSE_MISMATCH;
    for (size_t i = 0; i < 2 && *status & GNUTLS_CERT_PURPOSE_MISMATCH; i++) {
        gnutls_typed_vdata_st purpose = { GNUTLS_DT_KEY_PURPOSE_OID,
                                          (unsigned char *)purposes[our_role][i], 0 };
        int result =
            gnutls_x509_trust_list_verify_crt2(list, (gnutls_x509_crt_t *)peer->chain->pdata,
                                               peer->chain->len, &purpose, 1, flags, status, NULL);

        if (!x509_check(result, CAUSE_CERT_INVALID, "the peer's chain cannot be checked", error))
            return false;
    }
    return true;
}

/* The certificates that the peer sent, then the anchors that issued any of them. */
static void add_involved(GPtrArray *all, const Peer *peer, const GPtrArray *candidates)
{
    g_ptr_array_extend(all, peer->chain, NULL, NULL);
    for (unsigned a = 0; a < candidates->len; a++) {
        for (unsigned i = 0; i < peer->chain->len; i++) {
            if (gnutls_x509_crt_check_issuer(peer->chain->pdata[i], candidates->pdata[a])) {
                g_ptr_array_add(all, candidates->pdata[a]);
                break;
            }
        }
    }
}

static bool check_revocation(const GPtrArray *certificates, const Material *crl, GError **error)
{
    for (unsigned i = 0; crl && i < certificates->len; i++) {
        if (!crl_check(crl->data, certificates->pdata[i], error))
            return false;
    }
    return true;
}

static bool check_dates(const GPtrArray *certificates, GError **error)
{
    time_t now = time(NULL);

    for (unsigned i = 0; i < certificates->len; i++) {
        time_t from = gnutls_x509_crt_get_activation_time(certificates->pdata[i]);
        time_t until = gnutls_x509_crt_get_expiration_time(certificates->pdata[i]);
        g_autofree char *subject = x509_subject(certificates->pdata[i]);
        g_autofree char *date = text_date(now > until ? until : from);
        const char *kind = i == 0 ? "certificate" : "CA certificate";

        if (now > until)
            return fail(error, CAUSE_CERT_EXPIRED, "%s \"%s\" expired on %s", kind, subject, date);
        if (now < from)
            return fail(error, CAUSE_CERT_NOT_YET_VALID, "%s \"%s\" is not valid before %s", kind,
                        subject, date);
    }
    return true;
}

static bool fail_path(const Peer *peer, unsigned status, const char *store, GError **error)
{
    g_autofree char *issuer = x509_issuer(peer->chain->pdata[peer->chain->len - 1]);

    if (status & GNUTLS_CERT_SIGNER_NOT_FOUND)
        return fail(error, CAUSE_CERT_UNTRUSTED,
                    "certificate \"%s\" leads to the issuer \"%s\", which is not in %s",
                    peer->subject, issuer, store);
    if (status & GNUTLS_CERT_INSECURE_ALGORITHM)
        return fail(error, CAUSE_CERT_INVALID,
                    "the chain of \"%s\" has a key or signature that is too weak", peer->subject);
    if (status & GNUTLS_CERT_SIGNER_NOT_CA)
        return fail(error, CAUSE_CERT_INVALID,
                    "an issuer in the chain of \"%s\" is not marked as a CA", peer->subject);
    if (status & GNUTLS_CERT_SIGNER_CONSTRAINTS_FAILURE)
        return fail(error, CAUSE_CERT_INVALID,
                    "certificate \"%s\" breaks the constraints of its CA", peer->subject);
    if (status & GNUTLS_CERT_SIGNATURE_FAILURE)
        return fail(
            error, CAUSE_CERT_UNTRUSTED,
            "certificate \"%s\" was not signed by the \"%s\" in %s, but by another of that name",
            peer->subject, issuer, store);
    if (status & GNUTLS_CERT_UNKNOWN_CRIT_EXTENSIONS)
        return fail(error, CAUSE_CERT_INVALID,
                    "the chain of \"%s\" has an unknown critical extension", peer->subject);
    return fail(error, CAUSE_CERT_INVALID, "the chain of \"%s\" is invalid (GnuTLS status %#x)",
                peer->subject, status);
}

static bool fail_purpose(const Peer *peer, Role our_role, GError **error)
{
    return fail(error, CAUSE_CERT_PURPOSE,
                "the extended key usage of certificate \"%s\", or of its CA, allows neither %s",
                peer->subject,
                our_role == ROLE_CLIENT ? "serverAuth nor rpcTLSServer"
                                        : "clientAuth nor rpcTLSClient");
}

/*
 * The signatures along a path are the costly part, so a good path is remembered until the first of
 * its certificates expires, or the anchors change. Nothing else about a peer is.
 */
static bool remembered_status(const Peer *peer, Anchors *anchors, Role our_role,
                              GPtrArray *candidates, gnutls_x509_trust_list_t list,
                              unsigned *status, GError **error)
{
    Cache *verified = anchors_verified(anchors);
    void *role = GUINT_TO_POINTER(our_role + 1);
    g_autoptr(GPtrArray) involved = NULL;

    *status = 0;
    if (cache_get(verified, &peer->digest, time(NULL)) == role)
        return true;
    if (!path_status(peer, list, our_role, 0, status, error))
        return false;
    if (*status == 0) {
        involved = g_ptr_array_copy(candidates, NULL, NULL);
        g_ptr_array_extend(involved, peer->chain, NULL, NULL);
        cache_put(verified, &peer->digest, role, x509_validity(involved));
    }
    return true;
}

/* Returns GnuTLS's status. The anchors that it looked at are added to @candidates. */
static unsigned check_path(const Peer *peer, const Snapshot *snapshot, const Profile *profile,
                           GPtrArray *candidates, GError **error)
{
    const unsigned lesser = GNUTLS_CERT_PURPOSE_MISMATCH | DATE_FAULTS;
    Material *anchors = snapshot_material(snapshot, profile, SLOT_ANCHORS);
    gnutls_x509_trust_list_t list;
    unsigned status, timeless;

    if (!snapshot_require(snapshot, profile, SLOT_ANCHORS, error))
        return GNUTLS_CERT_INVALID;
    list = anchors_for_chain(material_anchors(anchors), peer->chain, candidates, error);
    if (!list || !remembered_status(peer, material_anchors(anchors), profile->role, candidates,
                                    list, &status, error))
        return GNUTLS_CERT_INVALID;

    /* GnuTLS can stop at a bad date, and renewing a certificate of the wrong CA would not help. */
    timeless = status;
    if (status & DATE_FAULTS && !path_status(peer, list, profile->role,
                                             GNUTLS_VERIFY_DISABLE_TIME_CHECKS, &timeless, error))
        return GNUTLS_CERT_INVALID;
    if (timeless & ~(lesser | GNUTLS_CERT_INVALID) || timeless == GNUTLS_CERT_INVALID)
        fail_path(peer, timeless, anchors->source, error);
    return status | timeless;
}

ChainFaults verify_chain(const Peer *peer, const Snapshot *snapshot, const Profile *profile,
                         GPtrArray *certificates)
{
    g_autoptr(GPtrArray) candidates = g_ptr_array_new();
    ChainFaults faults = { 0 };
    unsigned status = check_path(peer, snapshot, profile, candidates, &faults.path);

    faults.issuer_unknown = status & GNUTLS_CERT_SIGNER_NOT_FOUND;
    add_involved(certificates, peer, candidates);
    if (snapshot_require(snapshot, profile, SLOT_CRL, &faults.revocation))
        check_revocation(certificates, snapshot_material(snapshot, profile, SLOT_CRL),
                         &faults.revocation);
    /* A good path may leave out an expired certificate that the peer sent as well. */
    if (faults.path || status & DATE_FAULTS)
        check_dates(certificates, &faults.dates);
    if (status & DATE_FAULTS && !faults.dates)
        g_set_error(&faults.dates, CAUSE_ERROR, CAUSE_CERT_NOT_YET_VALID,
                    "the chain became valid only while it was checked");
    if (status & GNUTLS_CERT_PURPOSE_MISMATCH && !faults.path)
        fail_purpose(peer, profile->role, &faults.purpose);
    if (status && !faults.path && !faults.dates && !faults.purpose)
        fail_path(peer, status, "the trust store", &faults.path);
    return faults;
}

static char *offered_names(const Peer *peer)
{
    g_auto(GStrv) names = x509_alt_names(peer->chain->pdata[0]);

    return names[0] ? g_strjoinv(", ", names)
                    : g_strdup_printf("\"%s\", with no alternative names", peer->subject);
}

bool verify_name(const Peer *peer, const char *name, GError **error)
{
    g_autofree char *offered = NULL;

    if (gnutls_x509_crt_check_hostname2(peer->chain->pdata[0], name, 0))
        return true;
    offered = offered_names(peer);
    return fail(error, CAUSE_CERT_NAME, "wanted the name %s, but the certificate is for %s", name,
                offered);
}

bool verify_address(const Peer *peer, const Address *address, GError **error)
{
    size_t size = address_is_ipv4(address) ? sizeof(struct in_addr) : sizeof(address->ip);
    g_autofree char *offered = NULL;

    if (gnutls_x509_crt_check_ip(peer->chain->pdata[0],
                                 address->ip.s6_addr + sizeof(address->ip) - size, (unsigned)size,
                                 0))
        return true;
    offered = offered_names(peer);
    return fail(error, CAUSE_CERT_ADDRESS,
                "x509.bind_address wants the address %s, but the certificate is for %s",
                address_host(address).text, offered);
}

bool verify_no_wildcard(const Peer *peer, const char *name, GError **error)
{
    gnutls_x509_crt_t leaf = peer->chain->pdata[0];
    g_auto(GStrv) names = x509_alt_names(leaf);
    /* This is for a wildcard in the common name. */
    bool wild =
        name && !gnutls_x509_crt_check_hostname2(leaf, name, GNUTLS_VERIFY_DO_NOT_ALLOW_WILDCARDS);

    for (char **each = names; *each; each++)
        wild |= g_str_has_prefix(*each, "DNS:") && strchr(*each, '*');
    return !wild || fail(error, CAUSE_CERT_NAME,
                         "certificate \"%s\" has a wildcard name, which rfc9289.strict forbids",
                         peer->subject);
}
