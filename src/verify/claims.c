// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads names, digests and fields from a certificate. What is unreadable is claimed as NULL. */
#include "verify/claims.h"

#include "base/text.h"
#include "creds/crypto_policy.h"
#include "verify/respell.h"

#include <string.h>

#define ALT_NAME_KINDS (RULE_BIT(RULE_DNS) | RULE_BIT(RULE_IP_SAN) | RULE_BIT(RULE_URI))

G_STATIC_ASSERT(USAGE_DIGITAL_SIGNATURE == KU_DIGITAL_SIGNATURE);
G_STATIC_ASSERT(USAGE_DECIPHER_ONLY == KU_DECIPHER_ONLY);

static void add_taken(Facts *facts, RuleKind kind, char *text, bool deny_only)
{
    facts_add_text(facts, kind, text, deny_only);
    g_free(text);
}

/* certtool prints the hash of a key as GnuTLS would write it, which for RSA-PSS is another. */
static void add_key_as_in_certtool(Facts *facts, Cursor bytes, bool deny_only)
{
    gnutls_datum_t own = datum_view(bytes.data, bytes.size);
    g_auto(gnutls_datum_t) written = { 0 };
    g_auto(gnutls_pubkey_t) key = NULL;

    if (gnutls_pubkey_init(&key) >= 0 &&
        gnutls_pubkey_import(key, &own, GNUTLS_X509_FMT_DER) >= 0 &&
        gnutls_pubkey_export2(key, GNUTLS_X509_FMT_DER, &written) >= 0 &&
        (written.size != own.size || memcmp(written.data, own.data, own.size) != 0))
        add_taken(facts, RULE_KEY, sha256_hex((Cursor){ written.data, written.size }), deny_only);
}

static void add_key(Facts *facts, X509 *certificate, bool deny_only)
{
    g_autoptr(GBytes) der = certificate_der(certificate);
    Cursor bytes = certificate_key_bytes(cursor_of_bytes(der));

    add_taken(facts, RULE_KEY, bytes.size ? sha256_hex(bytes) : NULL, deny_only);
    if (bytes.size)
        add_key_as_in_certtool(facts, bytes, deny_only);
}

static void add_respellings(Facts *facts, X509 *certificate, X509 *issuer)
{
    g_auto(GStrv) fingerprints = respell_fingerprints(certificate, issuer);

    if (!fingerprints)
        facts_add_text(facts, RULE_FINGERPRINT, NULL, true);
    for (char **each = fingerprints; each && *each; each++)
        facts_add_text(facts, RULE_FINGERPRINT, *each, true);
}

/* Adds a claim such as "1A2B CN=Site CA", with the number as openssl x509 -serial prints it. */
static void add_serial(Facts *facts, X509 *certificate, const char *issuer, bool deny_only)
{
    g_autofree char *serial = certificate_serial(certificate);

    add_taken(facts, RULE_SERIAL, g_strconcat(serial, " ", issuer, NULL), deny_only);
}

static void add_issuer(Facts *facts, X509 *certificate, const X509_NAME *name, RuleKinds wanted,
                       bool deny_only)
{
    g_autofree char *text = name_text(name);

    if (wanted & RULE_BIT(RULE_ISSUER))
        facts_add_text(facts, RULE_ISSUER, text, deny_only);
    if (wanted & RULE_BIT(RULE_SERIAL))
        add_serial(facts, certificate, text, deny_only);
}

/* Adds what a rule can say of any certificate. @issuer is known to have signed it, or is NULL. */
static void add_certificate(Facts *facts, X509 *certificate, X509 *issuer, RuleKinds wanted,
                            bool deny_only)
{
    if (wanted & (RULE_BIT(RULE_ISSUER) | RULE_BIT(RULE_SERIAL))) {
        add_issuer(facts, certificate, X509_get_issuer_name(certificate), wanted, deny_only);
        /* A CA can spell its own name with other blanks in what it issues. */
        if (issuer)
            add_issuer(facts, certificate, X509_get_subject_name(issuer), wanted, true);
    }
    if (wanted & RULE_BIT(RULE_KEY))
        add_key(facts, certificate, deny_only);
    if (wanted & RULE_BIT(RULE_FINGERPRINT))
        add_respellings(facts, certificate, issuer);
}

static void add_alt_name(Facts *facts, const GENERAL_NAME *name)
{
    if (name->type == GEN_DNS || name->type == GEN_URI)
        facts_add(facts, name->type == GEN_URI ? RULE_URI : RULE_DNS,
                  ASN1_STRING_get0_data(name->d.ia5), (size_t)ASN1_STRING_length(name->d.ia5),
                  false);
    if (name->type == GEN_IPADD)
        add_taken(facts, RULE_IP_SAN, alt_name_address(name->d.iPAddress), false);
}

/* Returns whether there is a DNS name among them, or might be. */
static bool add_alt_names(Facts *facts, X509 *certificate)
{
    int critical; /* This is -1 only if there is no such extension. */
    g_autoptr(GENERAL_NAMES) names =
        X509_get_ext_d2i(certificate, NID_subject_alt_name, &critical, NULL);
    bool has_dns = false;

    if (!names && critical != -1) {
        facts_add_text(facts, RULE_DNS, NULL, false);
        facts_add_text(facts, RULE_URI, NULL, false);
        facts_add_text(facts, RULE_IP_SAN, NULL, false);
        return true;
    }
    for (int i = 0; i < sk_GENERAL_NAME_num(names); i++) {
        add_alt_name(facts, sk_GENERAL_NAME_value(names, i));
        has_dns |= sk_GENERAL_NAME_value(names, i)->type == GEN_DNS;
    }
    return has_dns;
}

/* Where there is no DNS name, the check of a server's name falls back on this. */
static void add_common_name(Facts *facts, X509 *certificate)
{
    const X509_NAME *subject = X509_get_subject_name(certificate);
    int position = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
    g_autofree char *name = NULL;
    uint8_t *text = NULL;

    if (position >= 0 && ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(
                                                        subject, position))) > 0)
        name = name_canonical((char *)text);
    OPENSSL_free(text);
    if (name)
        facts_add_text(facts, RULE_DNS, name, true);
}

static void set_fields(Facts *facts, const Peer *peer)
{
    X509 *certificate = peer->chain->pdata[0];
    g_autoptr(GBytes) serial = serial_bytes(X509_get0_serialNumber(certificate));
    gnutls_sign_algorithm_t algorithm = crypto_policy_signature_algorithm(certificate);
    Validity validity = certificate_validity(certificate);
    const ASN1_OBJECT *oid;

    X509_ALGOR_get0(&oid, NULL, NULL, X509_get0_tbs_sigalg(certificate));
    facts->fields[FIELD_SIGNATURE_NAME] = g_strdup(gnutls_sign_get_name(algorithm));
    facts->fields[FIELD_SIGNATURE_OID] = g_strdup(oid_text(oid).text);
    facts->fields[FIELD_SERIAL] =
        text_hex(g_bytes_get_data(serial, NULL), g_bytes_get_size(serial));
    facts->fields[FIELD_VERSION] = g_strdup_printf("%ld", X509_get_version(certificate) + 1);
    facts->fields[FIELD_SUBJECT] = name_text(X509_get_subject_name(certificate));
    facts->fields[FIELD_ISSUER] = name_text(X509_get_issuer_name(certificate));
    facts->fields[FIELD_SHA1] =
        g_compute_checksum_for_data(G_CHECKSUM_SHA1, peer->ders[0].data, peer->ders[0].size);
    facts->fields[FIELD_SHA256] = peer_fingerprint(peer, 0);
    facts->not_before = validity.from;
    facts->not_after = validity.until;
    if (X509_get_extension_flags(certificate) & EXFLAG_KUSAGE)
        facts->usages = X509_get_key_usage(certificate);
}

/* A CA that was renewed or cross-signed has several certificates, and any of them may be denied. */
static void add_renewals(Facts *facts, X509 *ca, Anchors *anchors, RuleKinds wanted)
{
    g_autoptr(GPtrArray) named = anchors_named(anchors, X509_get_subject_name(ca));

    for (unsigned i = 0; i < named->len; i++) {
        X509 *other = named->pdata[i];

        if (other != ca &&
            X509_PUBKEY_eq(X509_get_X509_PUBKEY(other), X509_get_X509_PUBKEY(ca)) == 1)
            add_certificate(facts, other, NULL, wanted, true);
    }
}

static void add_chain(Facts *facts, const Peer *peer, const Path *path, Anchors *anchors,
                      RuleKinds wanted)
{
    for (unsigned i = 0; i < peer->chain->len; i++) {
        if (wanted & RULE_BIT(RULE_FINGERPRINT))
            add_taken(facts, RULE_FINGERPRINT, peer_fingerprint(peer, i), i > 0);
        if (i > 0 && !g_ptr_array_find(path->certificates, peer->chain->pdata[i], NULL))
            add_certificate(facts, peer->chain->pdata[i], NULL, wanted, true);
    }
    for (unsigned i = 0; i < path->certificates->len; i++) {
        add_certificate(facts, path->certificates->pdata[i], path_signer(path, i), wanted, i > 0);
        if (i > 0 && anchors)
            add_renewals(facts, path->certificates->pdata[i], anchors, wanted);
    }
}

void claims_add(Facts *facts, const Peer *peer, const Path *path, Anchors *anchors,
                RuleKinds wanted)
{
    X509 *leaf = peer->chain->pdata[0];

    facts->has_certificate = true;
    if (wanted & RULE_BIT(RULE_TAG))
        set_fields(facts, peer);
    if (wanted & RULE_BIT(RULE_SUBJECT))
        add_taken(facts, RULE_SUBJECT, name_text(X509_get_subject_name(leaf)), false);
    if (wanted & ALT_NAME_KINDS && !add_alt_names(facts, leaf))
        add_common_name(facts, leaf);
    if (wanted & CLAIMS_CA_KINDS)
        add_chain(facts, peer, path, anchors, wanted);
}
