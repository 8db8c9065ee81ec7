// SPDX-License-Identifier: GPL-2.0-or-later
#include "verify/constraints.h"

#include "base/address.h"

#include <string.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NAME_CONSTRAINTS, NAME_CONSTRAINTS_free)

static bool has_constraints(const GPtrArray *path)
{
    for (unsigned i = 1; i < path->len; i++) {
        if (X509_get_ext_by_NID(path->pdata[i], NID_name_constraints, -1) >= 0)
            return true;
    }
    return false;
}

/* An empty URI or mailbox stands for all of its kind. To libcrypto it stands for none. */
static bool stands_for_all(const GENERAL_NAME *base)
{
    return (base->type == GEN_URI || base->type == GEN_EMAIL) &&
           ASN1_STRING_length(base->d.ia5) == 0;
}

/*
 * Active Directory's CAs write empty names to permit all, and constrain user principal names,
 * which libcrypto cannot compare. No rule or check of ours looks at those names.
 */
static void drop_windows_subtrees(STACK_OF(GENERAL_SUBTREE) * subtrees, bool are_permitted)
{
    for (int i = sk_GENERAL_SUBTREE_num(subtrees) - 1; i >= 0; i--) {
        const GENERAL_NAME *base = sk_GENERAL_SUBTREE_value(subtrees, i)->base;

        if ((base->type == GEN_OTHERNAME &&
             OBJ_obj2nid(base->d.otherName->type_id) == NID_ms_upn) ||
            (are_permitted && stands_for_all(base)))
            GENERAL_SUBTREE_free(sk_GENERAL_SUBTREE_delete(subtrees, i));
    }
}

static bool has_name_of_type(const X509 *certificate, int type)
{
    const X509_NAME *subject = X509_get_subject_name(certificate);
    g_autoptr(GENERAL_NAMES) names =
        X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);

    for (int i = 0; i < sk_GENERAL_NAME_num(names); i++) {
        if (sk_GENERAL_NAME_value(names, i)->type == type)
            return true;
    }
    return type == GEN_EMAIL &&
           X509_NAME_get_index_by_NID(subject, NID_pkcs9_emailAddress, -1) >= 0;
}

static bool has_excluded_type(const X509 *bearer, const NAME_CONSTRAINTS *constraints, int type)
{
    for (int i = 0; i < sk_GENERAL_SUBTREE_num(constraints->excludedSubtrees); i++) {
        const GENERAL_NAME *base = sk_GENERAL_SUBTREE_value(constraints->excludedSubtrees, i)->base;

        if (base->type == type && stands_for_all(base))
            return has_name_of_type(bearer, type);
    }
    return false;
}

/* Returns libcrypto's verdict on the names of @bearer under the constraints of @ca. */
static int compare(X509 *bearer, X509 *ca, bool as_written)
{
    g_autoptr(NAME_CONSTRAINTS) constraints =
        X509_get_ext_d2i(ca, NID_name_constraints, NULL, NULL);

    if (!constraints)
        return X509_V_OK;
    if (!as_written) {
        if (has_excluded_type(bearer, constraints, GEN_URI) ||
            has_excluded_type(bearer, constraints, GEN_EMAIL))
            return X509_V_ERR_EXCLUDED_VIOLATION;
        drop_windows_subtrees(constraints->permittedSubtrees, true);
        drop_windows_subtrees(constraints->excludedSubtrees, false);
    }
    /* This has libcrypto decode the alternative names, which its check takes for granted. */
    X509_check_purpose(bearer, -1, false);
    return NAME_CONSTRAINTS_check(bearer, constraints);
}

/* Checks the names of @bearer, which stands for the certificate at @depth. */
static bool check_names_of(X509 *bearer, const GPtrArray *path, unsigned depth, GError **error)
{
    for (unsigned i = depth + 1; i < path->len; i++) {
        int result = compare(bearer, path->pdata[i], false);
        g_autofree char *subject = NULL;
        g_autofree char *ca = NULL;

        if (result == X509_V_OK)
            continue;
        subject = certificate_subject(path->pdata[depth]);
        ca = certificate_subject(path->pdata[i]);
        return fail(error, CAUSE_CERT_INVALID,
                    "certificate \"%s\" breaks the name constraints of its CA \"%s\" (%s)", subject,
                    ca, X509_verify_cert_error_string(result));
    }
    return true;
}

bool constraints_check(const GPtrArray *path, unsigned depth, GError **error)
{
    return check_names_of(path->pdata[depth], path, depth, error);
}

bool constraints_are_misread(const GPtrArray *path, unsigned depth)
{
    bool is_refused = false;

    for (unsigned i = depth + 1; i < path->len; i++)
        is_refused |= compare(path->pdata[depth], path->pdata[i], true) != X509_V_OK;
    return is_refused && constraints_check(path, depth, NULL);
}

static void add_name(GENERAL_NAMES *names, int type, const void *data, size_t size)
{
    ASN1_STRING *value =
        ASN1_STRING_type_new(type == GEN_IPADD ? V_ASN1_OCTET_STRING : V_ASN1_IA5STRING);
    GENERAL_NAME *name = GENERAL_NAME_new();

    libcrypto_assert(value && name && ASN1_STRING_set(value, data, (int)size) &&
                     sk_GENERAL_NAME_push(names, name));
    GENERAL_NAME_set0_value(name, type, value);
}

/* libcrypto checks only certificates, so the names are put into a blank one. */
static bool check_names(GENERAL_NAMES *names, const GPtrArray *path, GError **error)
{
    g_autoptr(X509) bearer = NULL;

    if (sk_GENERAL_NAME_num(names) == 0)
        return true;
    bearer = X509_new();
    libcrypto_assert(bearer &&
                     X509_add1_ext_i2d(bearer, NID_subject_alt_name, names, false, 0) == 1);
    return check_names_of(bearer, path, 0, error);
}

/* OpenSSL 3.0 takes all up to the first colon for the host, even if that colon is in the path. */
static void add_uri_host(GENERAL_NAMES *names, const char *uri)
{
    const char *start = strstr(uri, "://");
    g_autofree char *authority = start ? g_strndup(start + 3, strcspn(start + 3, "/?#")) : NULL;
    g_autofree char *plain = NULL;
    char *host;

    if (!authority || !*authority)
        return;
    host = strchr(authority, '@') ? strrchr(authority, '@') + 1 : authority;
    if (*host != '[')
        host[strcspn(host, ":")] = '\0';
    plain = g_strdup_printf("uri://%.*s/", (int)strlen(host) - g_str_has_suffix(host, "."), host);
    add_name(names, GEN_URI, plain, strlen(plain));
}

/* Rules ignore the final dot of a DNS name, and take an IPv4-mapped address for IPv4. */
static void add_plain_form(GENERAL_NAMES *names, const GENERAL_NAME *name)
{
    const ASN1_STRING *value = GENERAL_NAME_get0_value(name, NULL);
    Address address = { 0 };
    const uint8_t *data;
    size_t size;

    if (name->type != GEN_DNS && name->type != GEN_URI && name->type != GEN_IPADD)
        return;
    data = ASN1_STRING_get0_data(value);
    size = (size_t)ASN1_STRING_length(value);
    if (name->type == GEN_DNS && size > 1 && data[size - 1] == '.') {
        add_name(names, GEN_DNS, data, size - 1);
    } else if (name->type == GEN_URI) {
        g_autofree char *uri = g_strndup(size ? (const char *)data : "", size);

        add_uri_host(names, uri);
    } else if (name->type == GEN_IPADD && size == sizeof(address.ip)) {
        memcpy(&address.ip, data, size);
        if (address_is_ipv4(&address))
            add_name(names, GEN_IPADD, data + size - sizeof(struct in_addr),
                     sizeof(struct in_addr));
    }
}

bool constraints_check_leaf(const GPtrArray *path, GError **error)
{
    g_autoptr(GENERAL_NAMES) shown = NULL;
    g_autoptr(GENERAL_NAMES) plain = NULL;

    if (!has_constraints(path))
        return true;
    shown = X509_get_ext_d2i(path->pdata[0], NID_subject_alt_name, NULL, NULL);
    plain = GENERAL_NAMES_new();
    libcrypto_assert(plain != NULL);
    for (int i = 0; i < sk_GENERAL_NAME_num(shown); i++)
        add_plain_form(plain, sk_GENERAL_NAME_value(shown, i));
    return constraints_check(path, 0, error) && check_names(plain, path, error);
}

bool constraints_check_host(const GPtrArray *path, const char *host, GError **error)
{
    g_autoptr(GENERAL_NAMES) names = NULL;

    if (!has_constraints(path))
        return true;
    names = GENERAL_NAMES_new();
    libcrypto_assert(names != NULL);
    add_name(names, GEN_DNS, host, strlen(host));
    return check_names(names, path, error);
}
