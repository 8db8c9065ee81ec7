// SPDX-License-Identifier: GPL-2.0-or-later
/* Parses our certificates within the limits on a chain, and puts them in the order of TLS. */
#include "creds/chain.h"

#include "base/handshake.h"
#include "creds/bundle.h"
#include "creds/private_key.h"

#include <openssl/core_names.h>
#include <time.h>

static GPtrArray *parse_certificates(const GPtrArray *ders, GError **error)
{
    g_autoptr(GPtrArray) certificates = certificate_list_new();
    size_t total = 0;

    for (unsigned i = 0; i < ders->len; i++) {
        Cursor der = cursor_of_bytes(ders->pdata[i]);
        X509 *certificate;

        total += der.size;
        if (i == CHAIN_MAX_CERTIFICATES || total > CHAIN_MAX_BYTES)
            return config_error_null(error,
                                     "the chain is over the limit of %d certificates or %zu KiB",
                                     CHAIN_MAX_CERTIFICATES, CHAIN_MAX_BYTES / KIB);
        certificate = certificate_load(der, error);
        if (!certificate) {
            g_prefix_error(error, "entry %u of %u: ", i + 1, ders->len);
            return NULL;
        }
        g_ptr_array_add(certificates, certificate);
    }
    return g_steal_pointer(&certificates);
}

GPtrArray *chain_read_certificates(const Secret *file, GError **error)
{
    g_autoptr(GPtrArray) ders = bundle_certificates(file, error);

    return ders ? parse_certificates(ders, error) : NULL;
}

GVariant *chain_of_bytes(const void *data, size_t size)
{
    g_autoptr(GBytes) bytes = g_bytes_new(data, size);

    return g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(CHAIN_TYPE), bytes, false));
}

GPtrArray *chain_parse(GVariant *chain, GError **error)
{
    g_autoptr(GPtrArray) ders = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);

    for (size_t i = 0; i < MIN(g_variant_n_children(chain), CHAIN_MAX_CERTIFICATES + 1); i++) {
        g_autoptr(GVariant) der = g_variant_get_child_value(chain, i);

        g_ptr_array_add(ders, g_variant_get_data_as_bytes(der));
    }
    if (ders->len == 0)
        return config_error_null(error, "the chain is empty");
    return parse_certificates(ders, error);
}

static void swap(GPtrArray *list, unsigned a, unsigned b)
{
    void *item = list->pdata[a];

    list->pdata[a] = list->pdata[b];
    list->pdata[b] = item;
}

/*
 * A signature settles it for every type of key, whereas comparing keys would tell RSA from RSA-PSS.
 * GnuTLS verifies it, which shows too that GnuTLS can use the certificate.
 */
bool chain_key_matches(X509 *certificate, SignFunction sign, void *key)
{
    static const char text[] = "tlshd: does this key match its certificate?";
    g_autoptr(GBytes) der = certificate_der(certificate);
    gnutls_datum_t message = datum_view(text, sizeof(text)), bytes = datum_of_bytes(der);
    g_auto(gnutls_pubkey_t) public = NULL;
    g_autoptr(Secret) signature = NULL;
    gnutls_digest_algorithm_t digest;
    gnutls_sign_algorithm_t algorithm;

    if (gnutls_pubkey_init(&public) < 0 ||
        gnutls_pubkey_import_x509_raw(public, &bytes, GNUTLS_X509_FMT_DER, 0) < 0 ||
        gnutls_pubkey_get_preferred_hash_algorithm(public, &digest, NULL) < 0)
        return false;
    algorithm = gnutls_pk_to_sign(
        (gnutls_pk_algorithm_t)gnutls_pubkey_get_pk_algorithm(public, NULL), digest);
    signature = sign(key, algorithm, false, &message);
    if (!signature)
        return false;
    bytes = datum_view(signature->data, signature->size);
    return gnutls_pubkey_verify_data2(public, algorithm, 0, &message, &bytes) >= 0;
}

static bool is_valid_now(const X509 *certificate)
{
    return validity_holds(certificate_validity(certificate), time(NULL));
}

/* One that is valid now is better than one that is not. Otherwise, the one that lasts longer is. */
static bool is_better(const X509 *certificate, const X509 *other)
{
    if (is_valid_now(certificate) != is_valid_now(other))
        return is_valid_now(certificate);
    return certificate_validity(certificate).until > certificate_validity(other).until;
}

static bool fail_mismatch(X509 *certificate, GError **error)
{
    g_autofree char *subject = certificate_subject(certificate);
    const EVP_PKEY *key = X509_get0_pubkey(certificate);
    char curve[64] = "its curve";
    int is_explicit = false;

    if (key &&
        EVP_PKEY_get_int_param(key, OSSL_PKEY_PARAM_EC_DECODED_FROM_EXPLICIT_PARAMS, &is_explicit))
        EVP_PKEY_get_group_name(key, curve, sizeof(curve), NULL);
    if (is_explicit)
        return config_error(
            error,
            "certificate \"%s\" spells out the parameters of %s, and TLS allows only a named curve; convert the key with openssl ec -param_enc named_curve, and reissue the certificate",
            subject, curve);
    return config_error(error, "the key does not match the certificate \"%s\"", subject);
}

static bool move_leaf_first(GPtrArray *certificates, SignFunction sign, void *key, GError **error)
{
    bool found = false;

    for (unsigned i = 0; i < certificates->len; i++) {
        X509 *certificate = certificates->pdata[i];

        /* Some sites give a host and its CA one key. The CA's certificate is then no renewal. */
        if (found && (!is_better(certificate, certificates->pdata[0]) ||
                      X509_check_ca(certificate) > X509_check_ca(certificates->pdata[0])))
            continue;
        if (chain_key_matches(certificate, sign, key)) {
            swap(certificates, 0, i);
            found = true;
        }
    }
    if (!found)
        return fail_mismatch(certificates->pdata[0], error);
    return true;
}

/* Peers have no use for the other certificates of our key, and some would try to verify them. */
static void drop_other_leaves(GPtrArray *certificates)
{
    X509 *leaf = certificates->pdata[0];

    for (unsigned i = certificates->len - 1; i > 0; i--) {
        X509 *other = certificates->pdata[i];

        if (X509_PUBKEY_eq(X509_get_X509_PUBKEY(other), X509_get_X509_PUBKEY(leaf)) == 1 &&
            X509_check_ca(other) <= X509_check_ca(leaf))
            g_ptr_array_remove_index(certificates, i);
    }
}

static void order_issuers(GPtrArray *certificates)
{
    for (unsigned next = 1; next < certificates->len; next++) {
        X509 *last = certificates->pdata[next - 1];

        for (unsigned i = next + 1; i < certificates->len; i++) {
            if (certificate_names_issuer(last, certificates->pdata[i]) &&
                (!certificate_names_issuer(last, certificates->pdata[next]) ||
                 (is_valid_now(certificates->pdata[i]) &&
                  !is_valid_now(certificates->pdata[next]))))
                swap(certificates, next, i);
        }
    }
}

GVariant *chain_for_key(GPtrArray *certificates, SignFunction sign, void *key, GError **error)
{
    if (!move_leaf_first(certificates, sign, key, error))
        return NULL;
    if (!certificate_may_sign(certificates->pdata[0])) {
        g_autofree char *subject = certificate_subject(certificates->pdata[0]);

        return config_error_null(
            error,
            "the key usage of certificate \"%s\" lacks digitalSignature, which every handshake needs; reissue it",
            subject);
    }
    drop_other_leaves(certificates);
    order_issuers(certificates);
    return chain_of_certificates(certificates);
}

static Secret *sign_in_memory(void *key, gnutls_sign_algorithm_t algorithm, bool is_hash,
                              const gnutls_datum_t *data)
{
    return private_key_sign(key, algorithm, is_hash, data, NULL);
}

GVariant *chain_for_pkcs8(GPtrArray *certificates, const Secret *pkcs8, GError **error)
{
    g_autoptr(EVP_PKEY) key = private_key_import(pkcs8->data, pkcs8->size, error);

    return key ? chain_for_key(certificates, sign_in_memory, key, error) : NULL;
}

GVariant *chain_of_certificates(const GPtrArray *certificates)
{
    GVariantBuilder chain;

    g_variant_builder_init(&chain, G_VARIANT_TYPE(CHAIN_TYPE));
    for (unsigned i = 0; i < certificates->len; i++) {
        g_autoptr(GBytes) der = certificate_der(certificates->pdata[i]);

        g_variant_builder_add_value(&chain,
                                    g_variant_new_from_bytes(G_VARIANT_TYPE_BYTESTRING, der, true));
    }
    return g_variant_builder_end(&chain);
}
