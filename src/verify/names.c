// SPDX-License-Identifier: GPL-2.0-or-later
#include "verify/names.h"

#include "verify/constraints.h"

#include <string.h>

static char *offered_names(const Peer *peer)
{
    g_auto(GStrv) names = certificate_alt_names(peer->chain->pdata[0]);

    return names[0] ? g_strjoinv(", ", names)
                    : g_strdup_printf("\"%s\", with no alternative names", peer->subject);
}

static bool lists_address(X509 *certificate, const Address *address)
{
    size_t size = address_is_ipv4(address) ? sizeof(struct in_addr) : sizeof(address->ip);

    return X509_check_ip(certificate, address->ip.s6_addr + sizeof(address->ip) - size, size, 0) ==
           1;
}

/* The common name counts only if there is just one, and no DNS name or address is listed. */
static bool common_name_counts(X509 *certificate)
{
    g_autoptr(GENERAL_NAMES) names =
        X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
    const X509_NAME *subject = X509_get_subject_name(certificate);
    int first = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);

    for (int i = 0; i < sk_GENERAL_NAME_num(names); i++) {
        int type = sk_GENERAL_NAME_value(names, i)->type;

        if (type == GEN_DNS || type == GEN_IPADD)
            return false;
    }
    return first >= 0 && X509_NAME_get_index_by_NID(subject, NID_commonName, first) < 0;
}

/* To libcrypto, a @host that starts with a dot would stand for all names below it. */
static bool lists_host(X509 *certificate, const char *host, unsigned flags)
{
    if (!host || *host == '.')
        return false;
    if (X509_check_host(certificate, host, 0, flags | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT, NULL) ==
        1)
        return true;
    return common_name_counts(certificate) &&
           X509_check_host(certificate, host, 0, flags, NULL) == 1;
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
        g_autofree char *host = g_hostname_to_ascii(name);

        if (lists_host(leaf, host, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS))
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
        g_autofree char *host = g_hostname_to_ascii(name);

        wild = !lists_host(leaf, host, X509_CHECK_FLAG_NO_WILDCARDS);
    }
    for (char **each = names; *each; each++)
        wild |= g_str_has_prefix(*each, "DNS:") && strchr(*each, '*');
    return !wild || fail(error, CAUSE_CERT_NAME,
                         "certificate \"%s\" has a wildcard name, which rfc9289.strict forbids",
                         peer->subject);
}
