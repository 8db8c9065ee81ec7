// SPDX-License-Identifier: GPL-2.0-or-later
/* Builds a query, and has libcrypto verify a response. */
#include "verify/ocsp.h"

#include "base/text.h"

#include "creds/certificate.h"
#include "creds/crypto_policy.h"

#include <openssl/err.h>
#include <openssl/sha.h>

/* A responder's clock may be this far ahead of ours. */
#define CLOCK_SKEW_S 300

G_DEFINE_AUTOPTR_CLEANUP_FUNC(AUTHORITY_INFO_ACCESS, AUTHORITY_INFO_ACCESS_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OCSP_BASICRESP, OCSP_BASICRESP_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OCSP_CERTID, OCSP_CERTID_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OCSP_REQUEST, OCSP_REQUEST_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OCSP_RESPONSE, OCSP_RESPONSE_free)

#define fail_response(error, ...) fail(error, CAUSE_OCSP_UNAVAILABLE, __VA_ARGS__)

OcspCheck *ocsp_check_new(X509 *certificate, X509 *issuer)
{
    OcspCheck *check = g_new(OcspCheck, 1);

    libcrypto_assert(X509_up_ref(certificate) && X509_up_ref(issuer));
    *check = (OcspCheck){ certificate, issuer, .status = OCSP_NO_RESPONSE };
    return check;
}

void ocsp_check_free(OcspCheck *check)
{
    X509_free(check->certificate);
    X509_free(check->issuer);
    g_free(check);
}

char *ocsp_check_url(const OcspCheck *check, const Profile *profile)
{
    g_autoptr(AUTHORITY_INFO_ACCESS) methods = NULL;

    if (profile->ocsp_url)
        return g_strdup(profile->ocsp_url);
    methods = X509_get_ext_d2i(check->certificate, NID_info_access, NULL, NULL);
    for (int i = 0; i < sk_ACCESS_DESCRIPTION_num(methods); i++) {
        const ACCESS_DESCRIPTION *access = sk_ACCESS_DESCRIPTION_value(methods, i);
        char *url =
            OBJ_obj2nid(access->method) == NID_ad_OCSP ? http_url_of(access->location) : NULL;

        if (url)
            return url;
    }
    return NULL;
}

static OCSP_CERTID *make_id(const OcspCheck *check, const EVP_MD *hash)
{
    OCSP_CERTID *id = OCSP_cert_to_id(hash, check->certificate, check->issuer);

    libcrypto_assert(id != NULL);
    return id;
}

OcspSubject ocsp_check_subject(const OcspCheck *check, const Profile *profile)
{
    g_autofree char *url = ocsp_check_url(check, profile);
    g_autoptr(OCSP_CERTID) id = make_id(check, EVP_sha256());
    g_autoptr(GBytes) der = der_encode(id, ASN1_ITEM_rptr(OCSP_CERTID));
    OcspSubject subject = { 0 };

    if (!url)
        return subject;
    subject.has_responder = true;
    subject.issuer_hash = name_hash(X509_get_subject_name(check->issuer));
    libcrypto_assert(SHA256(g_bytes_get_data(der, NULL), g_bytes_get_size(der), subject.id.bytes) !=
                     NULL);
    return subject;
}

/* Every responder takes SHA-1 here, where it only names the issuer. Many ignore a nonce. */
GBytes *ocsp_check_request(const OcspCheck *check)
{
    g_autoptr(OCSP_REQUEST) request = OCSP_REQUEST_new();

    libcrypto_assert(request && OCSP_request_add0_id(request, make_id(check, EVP_sha1())));
    return der_encode(request, ASN1_ITEM_rptr(OCSP_REQUEST));
}

static OCSP_BASICRESP *parse(Cursor der, GError **error)
{
    g_autoptr(OCSP_RESPONSE) response = d2i_OCSP_RESPONSE(NULL, &der.data, (long)der.size);
    int status = response ? OCSP_response_status(response) : OCSP_RESPONSE_STATUS_SUCCESSFUL;
    OCSP_BASICRESP *basic;

    if (status != OCSP_RESPONSE_STATUS_SUCCESSFUL)
        return fail_null(error, CAUSE_OCSP_UNAVAILABLE, "the response is the error \"%s\"",
                         OCSP_response_status_str(status));
    basic = response ? OCSP_response_get1_basic(response) : NULL;
    if (basic)
        return basic;
    return fail_null(error, CAUSE_OCSP_UNAVAILABLE, "the answer is not an OCSP response");
}

/* Only collisions in the hash would let anyone forge a response; MD5's can be made to order. */
static bool check_strength(const OcspCheck *check, const OCSP_BASICRESP *response, X509 *signer,
                           unsigned security_bits, GError **error)
{
    const ASN1_OBJECT *algorithm;
    int hash = NID_undef;

    X509_ALGOR_get0(&algorithm, NULL, NULL, OCSP_resp_get0_tbs_sigalg(response));
    OBJ_find_sigid_algs(OBJ_obj2nid(algorithm), &hash, NULL);
    if (hash == NID_md5 || hash == NID_md4 || hash == NID_md2)
        return fail_response(error, "the response is signed with %s, which is too weak",
                             OBJ_nid2sn(hash));
    if (X509_cmp(signer, check->issuer) == 0)
        return true;
    if (crypto_policy_check_key(signer, security_bits, NULL) &&
        crypto_policy_check_signature(signer, security_bits, NULL))
        return true;
    return fail_response(error,
                         "the responder's certificate is too weak for the system's crypto policy");
}

static bool check_signer(const OcspCheck *check, OCSP_BASICRESP *response, unsigned security_bits,
                         GError **error)
{
    g_autoptr(X509_STORE) store = X509_STORE_new();
    g_autoptr(X509Stack) issuer = sk_X509_new_null();
    /*
     * A copy has none of the trust settings of an anchor, which are about TLS and not about OCSP.
     */
    g_autoptr(X509) copy = X509_trusted(check->issuer) ? X509_dup(check->issuer) : NULL;
    X509 *signer = copy ? copy : check->issuer;

    libcrypto_assert(store && issuer && sk_X509_push(issuer, signer) &&
                     X509_STORE_add_cert(store, signer) &&
                     X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN));
    ERR_clear_error();
    if (OCSP_basic_verify(response, issuer, store, OCSP_NOEXPLICIT) != 1 ||
        OCSP_resp_get0_signer(response, &signer, issuer) != 1)
        return fail_response(
            error,
            "the response is signed neither by the CA nor by a current responder of that CA (%s)",
            libcrypto_reason());
    return check_strength(check, response, signer, security_bits, error);
}

/* A response may cover many certificates, and may name them by any hash. */
static OCSP_SINGLERESP *find_entry(const OcspCheck *check, OCSP_BASICRESP *response)
{
    const EVP_MD *const hashes[] = { EVP_sha1(), EVP_sha256(), EVP_sha384(), EVP_sha512() };

    for (size_t i = 0; i < G_N_ELEMENTS(hashes); i++) {
        g_autoptr(OCSP_CERTID) id = make_id(check, hashes[i]);
        int position = OCSP_resp_find(response, id, -1);

        if (position >= 0)
            return OCSP_resp_get0(response, position);
    }
    return NULL;
}

static bool check_dates(Validity validity, GError **error)
{
    int64_t now = time(NULL);
    g_autofree char *date = NULL;

    if (validity.from <= now + CLOCK_SKEW_S && now <= validity.until)
        return true;
    date = text_date(now > validity.until ? validity.until : validity.from);
    return fail_response(error, "the response %s %s",
                         now > validity.until ? "expired on" : "is not valid before", date);
}

static int weight(int status)
{
    switch (status) {
    case V_OCSP_CERTSTATUS_REVOKED:
        return 3;
    case V_OCSP_CERTSTATUS_GOOD:
        return 2;
    case V_OCSP_CERTSTATUS_UNKNOWN:
        return 1;
    default:
        return 0;
    }
}

bool ocsp_check_add(OcspCheck *check, const Snapshot *snapshot, Cursor der, GError **error)
{
    g_autoptr(OCSP_BASICRESP) response = parse(der, error);
    ASN1_GENERALIZEDTIME *revoked_at = NULL, *this_update = NULL, *next_update = NULL;
    OCSP_SINGLERESP *entry = response ? find_entry(check, response) : NULL;
    Validity validity;
    int status;

    if (!response)
        return false;
    if (!entry)
        return fail_response(error, "the response is about another certificate");
    if (!check_signer(check, response, snapshot->security_bits, error))
        return false;

    status = OCSP_single_get0_status(entry, NULL, &revoked_at, &this_update, &next_update);
    validity.from = time_seconds(this_update, 0);
    /* Without a nextUpdate, a response must still last until the next query has been made. */
    validity.until = time_seconds(
        next_update, validity.from + 2 * snapshot->config->fetch_interval_s + CLOCK_SKEW_S);
    if (status != V_OCSP_CERTSTATUS_REVOKED && !check_dates(validity, error))
        return false;
    if (weight(status) > weight(check->status)) {
        check->status = status;
        check->validity = validity;
        check->revoked_at = time_seconds(revoked_at, 0);
    }
    return true;
}

static GError *explain_gap(const OcspCheck *check, const Profile *profile,
                           const GError *no_response, const char *subject)
{
    g_autofree char *url = ocsp_check_url(check, profile);

    if (check->status == V_OCSP_CERTSTATUS_UNKNOWN)
        return g_error_new(CAUSE_ERROR, CAUSE_OCSP_UNKNOWN,
                           "the OCSP responder does not know certificate \"%s\"", subject);
    if (!url)
        return g_error_new(CAUSE_ERROR, CAUSE_OCSP_UNKNOWN,
                           "certificate \"%s\" names no OCSP responder, and %s%s", subject,
                           no_response ? "the OCSP response that the peer stapled is not usable: "
                                       : "no current response was stapled",
                           no_response ? no_response->message : "");
    return g_error_new(CAUSE_ERROR, CAUSE_OCSP_UNAVAILABLE,
                       "there is no OCSP response for certificate \"%s\": %s", subject,
                       no_response ? no_response->message : "the responder has not answered");
}

bool ocsp_check_conclude(const OcspCheck *check, const Profile *profile, const GError *no_response,
                         char **caveat, GError **error)
{
    g_autofree char *subject = NULL, *date = NULL;
    g_autoptr(GError) gap = NULL;

    if (check->status == V_OCSP_CERTSTATUS_GOOD)
        return true;
    subject = certificate_subject(check->certificate);
    if (check->status == V_OCSP_CERTSTATUS_REVOKED) {
        date = text_date(check->revoked_at);
        return fail(error, CAUSE_CERT_REVOKED, "certificate \"%s\" was revoked on %s, by OCSP",
                    subject, date);
    }
    gap = explain_gap(check, profile, no_response, subject);
    if (profile->ocsp == OCSP_REQUIRED)
        return fail(error, cause_of(gap), "%s; [%s] has x509.ocsp = required", gap->message,
                    profile->section);
    g_free(*caveat);
    *caveat = g_strdup(gap->message);
    return true;
}
