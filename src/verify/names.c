// SPDX-License-Identifier: GPL-2.0-or-later
#include "verify/names.h"

#include "verify/constraints.h"

#include <string.h>

static char *offered_names(const Peer *peer)
{
    g_auto(GStrv) names = certificate_alt_names(peer->chain->pdata[0]);

    if (names[0])
        return g_strjoinv(", ", names);
    return g_strdup_printf("\"%s\", with no alternative names", peer->subject);
}

static bool lists_address(X509 *certificate, const Address *address)
{
    size_t size = address_is_ipv4(address) ? sizeof(struct in_addr) : sizeof(address->ip);

    return X509_check_ip(certificate, address->ip.s6_addr + sizeof(address->ip) - size, size, 0) ==
           1;
}

static bool identifies_server(const GENERAL_NAME *name)
{
    return name->type == GEN_DNS || name->type == GEN_IPADD || name->type == GEN_URI ||
           (name->type == GEN_OTHERNAME && OBJ_obj2nid(name->d.otherName->type_id) == NID_SRVName);
}

/*
 * The common name counts only if there is just one, and no alternative name says which server this
 * is (RFC 6125, section 6.4.4).
 */
static bool common_name_counts(X509 *certificate)
{
    g_autoptr(GENERAL_NAMES) names =
        X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
    const X509_NAME *subject = X509_get_subject_name(certificate);
    int first = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);

    for (int i = 0; i < sk_GENERAL_NAME_num(names); i++) {
        if (identifies_server(sk_GENERAL_NAME_value(names, i)))
            return false;
    }
    return first >= 0 && X509_NAME_get_index_by_NID(subject, NID_commonName, first) < 0;
}

/* To libcrypto, a @name that starts with a dot would stand for all names below it. */
static bool lists_name(X509 *certificate, const char *name)
{
    unsigned flags = X509_CHECK_FLAG_NO_WILDCARDS |
                     (common_name_counts(certificate) ? 0 : X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);

    return *name != '.' && X509_check_host(certificate, name, 0, flags, NULL) == 1;
}

/*
 * A wildcard stands for the first label, and at least two must follow it. libcrypto's own matching
 * of wildcards refuses a name with an underscore.
 */
static bool lists_wildcard_for(X509 *certificate, const char *host)
{
    const char *domain = strchr(host, '.');
    g_autofree char *wildcard = NULL;

    if (!domain || domain == host || !strchr(domain + 1, '.') || g_str_has_suffix(domain, "."))
        return false;
    wildcard = g_strconcat("*", domain, NULL);
    return lists_name(certificate, wildcard);
}

/* GLib follows the older IDNA rules, which turn some names into those of other domains. */
static char *ascii_form(const char *name)
{
    g_auto(gnutls_datum_t) ascii = { 0 };

    if (gnutls_idna_map(name, (unsigned)strlen(name), &ascii, 0) < 0)
        return g_strdup(name);
    return g_strndup((const char *)ascii.data, ascii.size);
}

bool names_check_server(const Peer *peer, const Path *path, const char *name, GError **error)
{
    X509 *leaf = peer->chain->pdata[0];
    g_autofree char *offered = NULL;
    Address address;

    if (address_parse(&address, name)) {
        if (lists_address(leaf, &address))
            return true;
    } else {
        g_autofree char *host = ascii_form(name);

        if (lists_name(leaf, host) || lists_wildcard_for(leaf, host))
            return constraints_check_host(path->certificates, host, error);
    }
    offered = offered_names(peer);
    return fail(error, CAUSE_CERT_NAME, "wanted the name %s, but the certificate is for %s", name,
                offered);
}

bool names_check_address(const Peer *peer, const Address *address, GError **error)
{
    g_autofree char *offered = NULL;

    if (lists_address(peer->chain->pdata[0], address))
        return true;
    offered = offered_names(peer);
    return fail(error, CAUSE_CERT_ADDRESS,
                "x509.bind_address wants the address %s, but the certificate is for %s",
                address_host(address).text, offered);
}

bool names_check_no_wildcard(const Peer *peer, const char *name, GError **error)
{
    X509 *leaf = peer->chain->pdata[0];
    g_auto(GStrv) names = certificate_alt_names(leaf);
    bool wild = false;
    Address address;

    /* This is for a wildcard in the common name. */
    if (name && !address_parse(&address, name)) {
        g_autofree char *host = ascii_form(name);

        wild = !lists_name(leaf, host);
    }
    for (char **each = names; *each; each++)
        wild |= g_str_has_prefix(*each, "DNS:") && strchr(*each, '*');
    if (wild)
        return fail(error, CAUSE_CERT_NAME,
                    "certificate \"%s\" has a wildcard name, which rfc9289.strict forbids",
                    peer->subject);
    return true;
}
