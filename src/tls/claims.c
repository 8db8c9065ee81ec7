// SPDX-License-Identifier: GPL-2.0-or-later
/* Reading names, digests and fields from a certificate. What is unreadable is claimed as NULL. */
#include "tls/claims.h"

#include "base/text.h"
#include "tls/twin.h"

#include <arpa/inet.h>

#define SHORT_FIELD_SIZE 256
#define ALT_NAME_KINDS (RULE_BIT(RULE_DNS) | RULE_BIT(RULE_IP_SAN) | RULE_BIT(RULE_URI))

G_STATIC_ASSERT(USAGE_DIGITAL_SIGNATURE == GNUTLS_KEY_DIGITAL_SIGNATURE);
G_STATIC_ASSERT(USAGE_DECIPHER_ONLY == GNUTLS_KEY_DECIPHER_ONLY);

typedef int (*GetName)(gnutls_x509_crt_t certificate, gnutls_datum_t *name, unsigned flags);

/* As RFC 4514 writes it; NULL if it cannot be read. */
static char *distinguished_name(gnutls_x509_crt_t certificate, GetName get)
{
    g_auto(gnutls_datum_t) name = { 0 };
    int result = get(certificate, &name, 0);

    if (result == GNUTLS_E_REQUESTED_DATA_NOT_AVAILABLE || (result >= 0 && name.size == 0))
        return g_strdup("");
    if (result < 0 || !g_utf8_validate_len((char *)name.data, name.size, NULL))
        return NULL;
    return g_strndup((char *)name.data, name.size);
}

static void add_name(Facts *facts, RuleKind kind, gnutls_x509_crt_t certificate, bool deny_only)
{
    g_autofree char *name =
        distinguished_name(certificate, kind == RULE_SUBJECT ? gnutls_x509_crt_get_dn3
                                                             : gnutls_x509_crt_get_issuer_dn3);

    facts_add_text(facts, kind, name, deny_only);
}

static char *digest(GChecksumType type, const gnutls_datum_t *data)
{
    return data->data ? g_compute_checksum_for_data(type, data->data, data->size) : NULL;
}

static void add_key(Facts *facts, gnutls_x509_crt_t certificate, bool deny_only)
{
    g_auto(gnutls_datum_t) der = { 0 };
    g_auto(gnutls_pubkey_t) key = NULL;
    g_autofree char *text = NULL;

    if (gnutls_pubkey_init(&key) >= 0 && gnutls_pubkey_import_x509(key, certificate, 0) >= 0 &&
        gnutls_pubkey_export2(key, GNUTLS_X509_FMT_DER, &der) >= 0)
        text = digest(G_CHECKSUM_SHA256, &der);
    facts_add_text(facts, RULE_KEY, text, deny_only);
}

static void add_fingerprints(Facts *facts, gnutls_x509_crt_t certificate, bool deny_only)
{
    g_auto(gnutls_datum_t) der = { 0 };
    g_autofree char *fingerprint = NULL;
    g_auto(GStrv) twins = NULL;

    if (gnutls_x509_crt_export2(certificate, GNUTLS_X509_FMT_DER, &der) >= 0) {
        fingerprint = digest(G_CHECKSUM_SHA256, &der);
        twins = twin_fingerprints(certificate, &der);
    }
    facts_add_text(facts, RULE_FINGERPRINT, fingerprint, deny_only);
    if (!twins)
        facts_add_text(facts, RULE_FINGERPRINT, NULL, true);
    for (char **twin = twins; twin && *twin; twin++)
        facts_add_text(facts, RULE_FINGERPRINT, *twin, true);
}

static void add_alt_name(Facts *facts, unsigned type, const gnutls_datum_t *name)
{
    char ip[INET6_ADDRSTRLEN];

    if (type == GNUTLS_SAN_DNSNAME || type == GNUTLS_SAN_URI)
        facts_add(facts, type == GNUTLS_SAN_URI ? RULE_URI : RULE_DNS, name->data, name->size,
                  false);
    if (type == GNUTLS_SAN_IPADDRESS)
        facts_add_text(facts, RULE_IP_SAN,
                       name->size == 4    ? inet_ntop(AF_INET, name->data, ip, sizeof(ip))
                       : name->size == 16 ? inet_ntop(AF_INET6, name->data, ip, sizeof(ip))
                                          : NULL,
                       false);
}

/* Returns whether there is a DNS name among them, or might be. */
static bool add_alt_names(Facts *facts, gnutls_x509_crt_t certificate)
{
    g_auto(gnutls_subject_alt_names_t) names = NULL;
    bool has_dns = false;
    gnutls_datum_t name;
    unsigned type;

    if (!x509_read_alt_names(certificate, &names)) {
        facts_add_text(facts, RULE_DNS, NULL, false);
        facts_add_text(facts, RULE_URI, NULL, false);
        facts_add_text(facts, RULE_IP_SAN, NULL, false);
        return true;
    }
    for (unsigned i = 0; gnutls_subject_alt_names_get(names, i, &type, &name, NULL) >= 0; i++) {
        add_alt_name(facts, type, &name);
        has_dns |= type == GNUTLS_SAN_DNSNAME;
    }
    return has_dns;
}

/* Where there is no DNS name, the check of a server's name falls back on this. */
static void add_common_name(Facts *facts, gnutls_x509_crt_t certificate)
{
    char text[SHORT_FIELD_SIZE];
    size_t size = sizeof(text);
    g_autofree char *name = NULL;

    if (gnutls_x509_crt_get_dn_by_oid(certificate, GNUTLS_OID_X520_COMMON_NAME, 0, 0, text,
                                      &size) >= 0)
        name = name_canonical(text);
    if (name)
        facts_add_text(facts, RULE_DNS, name, true);
}

static void set_fields(Facts *facts, gnutls_x509_crt_t certificate)
{
    int algorithm = gnutls_x509_crt_get_signature_algorithm(certificate);
    g_auto(gnutls_datum_t) der = { 0 };
    char buffer[SHORT_FIELD_SIZE];
    size_t size = sizeof(buffer);

    if (algorithm > 0)
        facts->fields[FIELD_SIGNATURE_NAME] =
            g_strdup(gnutls_sign_get_name((gnutls_sign_algorithm_t)algorithm));
    if (gnutls_x509_crt_get_signature_oid(certificate, buffer, &size) >= 0)
        facts->fields[FIELD_SIGNATURE_OID] = g_strdup(buffer);
    size = sizeof(buffer);
    if (gnutls_x509_crt_get_serial(certificate, buffer, &size) >= 0)
        facts->fields[FIELD_SERIAL] = text_hex(buffer, size);
    facts->fields[FIELD_VERSION] = g_strdup_printf("%d", gnutls_x509_crt_get_version(certificate));
    facts->fields[FIELD_SUBJECT] = distinguished_name(certificate, gnutls_x509_crt_get_dn3);
    facts->fields[FIELD_ISSUER] = distinguished_name(certificate, gnutls_x509_crt_get_issuer_dn3);
    if (gnutls_x509_crt_export2(certificate, GNUTLS_X509_FMT_DER, &der) >= 0) {
        facts->fields[FIELD_SHA1] = digest(G_CHECKSUM_SHA1, &der);
        facts->fields[FIELD_SHA256] = digest(G_CHECKSUM_SHA256, &der);
    }
    facts->not_before = gnutls_x509_crt_get_activation_time(certificate);
    facts->not_after = gnutls_x509_crt_get_expiration_time(certificate);
    if (gnutls_x509_crt_get_key_usage(certificate, &facts->usages, NULL) < 0)
        facts->usages = 0;
}

void claims_add_leaf(Facts *facts, gnutls_x509_crt_t certificate, RuleKinds wanted)
{
    facts->has_certificate = true;
    if (wanted & RULE_BIT(RULE_TAG))
        set_fields(facts, certificate);
    if (wanted & RULE_BIT(RULE_SUBJECT))
        add_name(facts, RULE_SUBJECT, certificate, false);
    if (wanted & RULE_BIT(RULE_ISSUER))
        add_name(facts, RULE_ISSUER, certificate, false);
    if (wanted & ALT_NAME_KINDS && !add_alt_names(facts, certificate))
        add_common_name(facts, certificate);
    if (wanted & RULE_BIT(RULE_KEY))
        add_key(facts, certificate, false);
    if (wanted & RULE_BIT(RULE_FINGERPRINT))
        add_fingerprints(facts, certificate, false);
}

void claims_add_issuer(Facts *facts, gnutls_x509_crt_t certificate, RuleKinds wanted)
{
    if (wanted & RULE_BIT(RULE_ISSUER))
        add_name(facts, RULE_ISSUER, certificate, true);
    if (wanted & RULE_BIT(RULE_KEY))
        add_key(facts, certificate, true);
    if (wanted & RULE_BIT(RULE_FINGERPRINT))
        add_fingerprints(facts, certificate, true);
}
