// SPDX-License-Identifier: GPL-2.0-or-later
#include "verify/validate.h"

#include "base/text.h"
#include "creds/crypto_policy.h"
#include "verify/constraints.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(EXTENDED_KEY_USAGE, EXTENDED_KEY_USAGE_free)

#define SERVER_AUTH "1.3.6.1.5.5.7.3.1"
#define CLIENT_AUTH "1.3.6.1.5.5.7.3.2"
#define RPC_TLS_CLIENT "1.3.6.1.5.5.7.3.33" /* RFC 9289, section 7.3 */
#define RPC_TLS_SERVER "1.3.6.1.5.5.7.3.34"

/*
 * These are our words for the certificate at which libcrypto stops. Other errors keep its own
 * words.
 */
static const struct {
    int error;
    const char *text;
} faults[] = {
    { X509_V_ERR_INVALID_CA, "is not marked as a CA" },
    { X509_V_ERR_PATH_LENGTH_EXCEEDED, "allows fewer CAs below it than the chain has" },
    { X509_V_ERR_UNHANDLED_CRITICAL_EXTENSION, "has an unknown critical extension" },
    { X509_V_ERR_INVALID_POLICY_EXTENSION, "has a malformed certificate policy or policy mapping" },
    { X509_V_ERR_NO_EXPLICIT_POLICY,
      "has no certificate policy that holds along its chain, and one of its CAs requires that" },
    { X509_V_ERR_PERMITTED_VIOLATION, "breaks the name constraints of its CA" },
    { X509_V_ERR_EXCLUDED_VIOLATION, "breaks the name constraints of its CA" },
};

G_GNUC_PRINTF(5, 6)
static bool blame(const GPtrArray *path, unsigned depth, Cause cause, GError **error,
                  const char *format, ...)
{
    g_autofree char *subject = certificate_subject(path->pdata[depth]);
    g_autofree char *text = NULL;
    va_list args;

    va_start(args, format);
    text = g_strdup_vprintf(format, args);
    va_end(args);
    return fail(error, cause, "%scertificate \"%s\" %s", depth > 0 ? "CA " : "", subject, text);
}

bool validate_dates(const GPtrArray *path, int64_t now, GError **error)
{
    for (unsigned i = 0; i < path->len; i++) {
        Validity validity = certificate_validity(path->pdata[i]);
        g_autofree char *date = NULL;

        if (validity_holds(validity, now))
            continue;
        date = text_date(now > validity.until ? validity.until : validity.from);
        if (now > validity.until)
            return blame(path, i, CAUSE_CERT_EXPIRED, error, "expired on %s", date);
        return blame(path, i, CAUSE_CERT_NOT_YET_VALID, error, "is not valid before %s", date);
    }
    return true;
}

/* A certificate that lists no extended key usage is fit for all. */
static bool allows_purpose(X509 *certificate, const char *purpose)
{
    g_autoptr(EXTENDED_KEY_USAGE) usages = NULL;

    if (!(X509_get_extension_flags(certificate) & EXFLAG_XKUSAGE) ||
        X509_get_extended_key_usage(certificate) & XKU_ANYEKU)
        return true;
    usages = X509_get_ext_d2i(certificate, NID_ext_key_usage, NULL, NULL);
    for (int i = 0; i < sk_ASN1_OBJECT_num(usages); i++) {
        if (g_str_equal(oid_text(sk_ASN1_OBJECT_value(usages, i)).text, purpose))
            return true;
    }
    return false;
}

/* libcrypto's own check of purposes does not know those of RPC. One must hold along the path. */
bool validate_purpose(const GPtrArray *path, const PathRules *rules, GError **error)
{
    bool is_server = rules->peer_role == ROLE_SERVER;
    const char *purposes[] = {
        is_server ? SERVER_AUTH : CLIENT_AUTH,
        is_server ? RPC_TLS_SERVER : RPC_TLS_CLIENT,
        !is_server && rules->accept_server_auth ? SERVER_AUTH : NULL,
        NULL,
    };
    unsigned below_anchor = MAX(path->len - 1, 1), furthest = 0;
    g_autofree char *subject = NULL;

    if (!certificate_may_sign(path->pdata[0]))
        return blame(path, 0, CAUSE_CERT_PURPOSE, error,
                     "has a key usage that does not allow digitalSignature");
    for (const char **purpose = purposes; *purpose; purpose++) {
        unsigned depth = 0;

        while (depth < below_anchor && allows_purpose(path->pdata[depth], *purpose))
            depth++;
        if (depth == below_anchor)
            return true;
        furthest = MAX(furthest, depth);
    }
    subject = certificate_subject(path->pdata[furthest]);
    return fail(error, CAUSE_CERT_PURPOSE,
                "the extended key usage of %scertificate \"%s\" allows neither %s%s",
                furthest > 0 ? "CA " : "", subject,
                is_server ? "serverAuth nor rpcTLSServer" : "clientAuth nor rpcTLSClient",
                !is_server && !rules->accept_server_auth &&
                        allows_purpose(path->pdata[furthest], SERVER_AUTH)
                    ? "; a server takes serverAuth instead if it has x509.accept_server_auth"
                    : "");
}

bool validate_follows_path(const GPtrArray *path, X509 *certificate, X509 *issuer)
{
    unsigned depth;

    if (!g_ptr_array_find((GPtrArray *)path, certificate, &depth))
        return certificate_names_issuer(certificate, issuer);
    return depth + 1 < path->len && path->pdata[depth + 1] == issuer;
}

/*
 * libcrypto takes a certificate with the subject of its CA and no key identifiers for self-signed,
 * and looks no further. It checks the signatures of whatever is added here.
 */
bool validate_complete_chain(const GPtrArray *path, X509_STORE_CTX *context)
{
    X509Stack *chain = X509_STORE_CTX_get0_chain(context);
    int error = X509_STORE_CTX_get_error(context);

    if ((error != X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT &&
         error != X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN) ||
        (unsigned)sk_X509_num(chain) >= path->len)
        return false;
    for (unsigned i = (unsigned)sk_X509_num(chain); i < path->len; i++)
        libcrypto_assert(X509_add_cert(chain, path->pdata[i], X509_ADD_FLAG_UP_REF));
    return true;
}

static int on_check_issued(X509_STORE_CTX *context, X509 *certificate, X509 *issuer)
{
    return validate_follows_path(X509_STORE_CTX_get_app_data(context), certificate, issuer);
}

/*
 * RFC 5280 asks only a name and a key of a trust anchor, and older ones have no basic constraints.
 */
static bool may_issue_as_anchor(X509 *anchor)
{
    uint32_t flags = X509_get_extension_flags(anchor);

    return !(flags & EXFLAG_BCONS) && X509_get_key_usage(anchor) & KU_KEY_CERT_SIGN &&
           (flags & EXFLAG_V1 || certificate_names_issuer(anchor, anchor));
}

/* libcrypto does not count these two as known, although they ask nothing of a verifier. */
static bool knows_critical_extensions(const X509 *certificate)
{
    for (int i = 0; i < X509_get_ext_count(certificate); i++) {
        X509_EXTENSION *extension = X509_get_ext(certificate, i);
        int type = OBJ_obj2nid(X509_EXTENSION_get_object(extension));

        if (X509_EXTENSION_get_critical(extension) && !X509_supported_extension(extension) &&
            type != NID_info_access && type != NID_issuer_alt_name)
            return false;
    }
    return true;
}

/* Lets libcrypto go on where it is stricter than RFC 5280, or than the CAs that sites run. */
static int on_verify(int ok, X509_STORE_CTX *context)
{
    const GPtrArray *path = X509_STORE_CTX_get_app_data(context);
    X509 *certificate = X509_STORE_CTX_get_current_cert(context);
    bool is_anchor = certificate == path->pdata[path->len - 1];
    unsigned depth;

    if (ok || validate_complete_chain(path, context))
        return true;
    if (!g_ptr_array_find((GPtrArray *)path, certificate, &depth))
        return false;
    switch (X509_STORE_CTX_get_error(context)) {
    case X509_V_ERR_INVALID_CA:
        return is_anchor && may_issue_as_anchor(certificate);
    case X509_V_ERR_UNHANDLED_CRITICAL_EXTENSION:
        return is_anchor || knows_critical_extensions(certificate);
    case X509_V_ERR_PERMITTED_VIOLATION:
    case X509_V_ERR_UNSUPPORTED_CONSTRAINT_TYPE:
    case X509_V_ERR_UNSUPPORTED_NAME_SYNTAX:
        return constraints_are_misread(path, depth);
    default:
        return false;
    }
}

/* It holds no certificates, only the callbacks and parameters. */
static X509_STORE *shared_store(void)
{
    static X509_STORE *store;

    if (store)
        return store;
    store = X509_STORE_new();
    libcrypto_assert(store != NULL);
    X509_STORE_set_check_issued(store, on_check_issued);
    X509_STORE_set_verify_cb(store, on_verify);
    /* Dates are checked apart, so that a wrong one hides no other fault. */
    libcrypto_assert(
        X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN | X509_V_FLAG_NO_CHECK_TIME));
    return store;
}

static bool fail_signature(const GPtrArray *path, unsigned depth, const PathRules *rules,
                           GError **error)
{
    g_autofree char *issuer = certificate_issuer(path->pdata[depth]);

    return blame(path, depth, CAUSE_CERT_UNTRUSTED, error,
                 "was not signed by the \"%s\" in %s, but by another of that name", issuer,
                 depth + 2 >= path->len ? rules->store : "the peer's chain");
}

static bool explain(const GPtrArray *path, X509_STORE_CTX *context, const PathRules *rules,
                    GError **error)
{
    int code = X509_STORE_CTX_get_error(context);
    unsigned depth;

    /* An error in the policies has no depth of its own. */
    if (!g_ptr_array_find((GPtrArray *)path, X509_STORE_CTX_get_current_cert(context), &depth))
        depth = 0;
    if (code == X509_V_ERR_OUT_OF_MEM)
        return fail(error, CAUSE_OVERLOAD, "out of memory");
    if (code == X509_V_ERR_CERT_SIGNATURE_FAILURE)
        return fail_signature(path, depth, rules, error);
    if ((code == X509_V_ERR_INVALID_CA || code == X509_V_ERR_KEYUSAGE_NO_CERTSIGN) &&
        X509_get_extension_flags(path->pdata[depth]) & EXFLAG_CA)
        return blame(path, depth, CAUSE_CERT_INVALID, error,
                     "has a key usage that does not allow keyCertSign");
    if ((code == X509_V_ERR_PERMITTED_VIOLATION || code == X509_V_ERR_EXCLUDED_VIOLATION) &&
        !constraints_check(path, depth, error))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++) {
        if (faults[i].error == code)
            return blame(path, depth, CAUSE_CERT_INVALID, error, "%s", faults[i].text);
    }
    return blame(path, depth, CAUSE_CERT_INVALID, error, "is invalid: %s",
                 X509_verify_cert_error_string(code));
}

/* The anchor's own signature is never relied on. */
static bool check_each(const GPtrArray *path, const PathRules *rules, GError **error)
{
    for (unsigned i = 0; i < path->len; i++) {
        g_autoptr(GError) weakness = NULL;

        if (X509_get_extension_flags(path->pdata[i]) & EXFLAG_INVALID)
            return blame(path, i, CAUSE_CERT_INVALID, error,
                         "has a malformed or repeated extension");
        if (!crypto_policy_check_key(path->pdata[i], rules->security_bits, &weakness) ||
            (i + 1 < path->len &&
             !crypto_policy_check_signature(path->pdata[i], rules->security_bits, &weakness)))
            return blame(path, i, CAUSE_CERT_INVALID, error, "%s", weakness->message);
    }
    return true;
}

/* Any policy will do for us, so policies matter only where a CA constrains or maps them. */
static bool policies_matter(const GPtrArray *path)
{
    for (unsigned i = 0; i < path->len; i++) {
        if (X509_get_ext_by_NID(path->pdata[i], NID_policy_constraints, -1) >= 0 ||
            X509_get_ext_by_NID(path->pdata[i], NID_policy_mappings, -1) >= 0)
            return true;
    }
    return false;
}

static int trust_for(const PathRules *rules)
{
    return rules->peer_role == ROLE_SERVER ? X509_TRUST_SSL_SERVER : X509_TRUST_SSL_CLIENT;
}

/*
 * This is for an anchor that openssl x509 -addtrust or -addreject has marked. libcrypto would not
 * look at one that validate_complete_chain() has added.
 */
static bool check_trust(const GPtrArray *path, const PathRules *rules, GError **error)
{
    return X509_check_trust(path->pdata[path->len - 1], trust_for(rules), 0) !=
               X509_TRUST_REJECTED ||
           blame(path, path->len - 1, CAUSE_CERT_UNTRUSTED, error,
                 "has trust settings in %s that rule out a TLS %s", rules->store,
                 role_name(rules->peer_role));
}

static void set_parameters(X509_STORE_CTX *context, const GPtrArray *path, const PathRules *rules)
{
    X509_VERIFY_PARAM *parameters = X509_STORE_CTX_get0_param(context);

    if (policies_matter(path))
        libcrypto_assert(X509_VERIFY_PARAM_set_flags(parameters, X509_V_FLAG_POLICY_CHECK) &&
                         X509_VERIFY_PARAM_add0_policy(parameters, OBJ_nid2obj(NID_any_policy)));
    X509_VERIFY_PARAM_set_trust(parameters, trust_for(rules));
    /*
     * A common name such as "jane.doe" is held to DNS constraints only if it could name a server.
     */
    if (rules->peer_role == ROLE_CLIENT && !allows_purpose(path->pdata[0], SERVER_AUTH))
        X509_VERIFY_PARAM_set_hostflags(parameters, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
}

bool validate_path(const GPtrArray *path, const PathRules *rules, GError **error)
{
    g_autoptr(X509Stack) between = sk_X509_new_null();
    g_autoptr(X509Stack) anchor = sk_X509_new_null();
    g_autoptr(X509_STORE_CTX) context = X509_STORE_CTX_new();

    if (!check_each(path, rules, error) || !check_trust(path, rules, error))
        return false;
    libcrypto_assert(between && anchor && context &&
                     sk_X509_push(anchor, path->pdata[path->len - 1]));
    for (unsigned i = 1; i + 1 < path->len; i++)
        libcrypto_assert(sk_X509_push(between, path->pdata[i]));
    libcrypto_assert(X509_STORE_CTX_init(context, shared_store(), path->pdata[0], between) &&
                     X509_STORE_CTX_set_app_data(context, (void *)path));
    X509_STORE_CTX_set0_trusted_stack(context, anchor);
    set_parameters(context, path, rules);
    if (X509_verify_cert(context) != 1)
        return explain(path, context, rules, error);
    if ((unsigned)sk_X509_num(X509_STORE_CTX_get0_chain(context)) != path->len)
        return fail(error, CAUSE_CERT_INVALID,
                    "libcrypto validated another path than it was given");
    return true;
}
