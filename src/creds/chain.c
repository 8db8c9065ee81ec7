// SPDX-License-Identifier: GPL-2.0-or-later
/* Parses our certificates within the limits on a chain, and puts them in the order of TLS. */
#include "creds/chain.h"

#include "base/handshake.h"
#include "creds/bundle.h"
#include "creds/private_key.h"

static GPtrArray *parse_certificates(const GPtrArray *ders, GError **error)
{
    g_autoptr(GPtrArray) certificates = x509_list_new();
    size_t total = 0;

    for (unsigned i = 0; i < ders->len; i++) {
        gnutls_datum_t der = datum_of_bytes(ders->pdata[i]);
        gnutls_x509_crt_t certificate;

        total += der.size;
        if (i == CHAIN_MAX_CERTIFICATES || total > CHAIN_MAX_BYTES)
            return reject_null(error, "the chain is over the limit of %d certificates or %zu KiB",
                               CHAIN_MAX_CERTIFICATES, CHAIN_MAX_BYTES / KIB);
        certificate = x509_parse(&der, CAUSE_NO_CREDENTIALS, error);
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
        return reject_null(error, "the chain is empty");
    return parse_certificates(ders, error);
}

static void swap(GPtrArray *list, unsigned a, unsigned b)
{
    void *item = list->pdata[a];

    list->pdata[a] = list->pdata[b];
    list->pdata[b] = item;
}

static bool move_leaf_first(GPtrArray *certificates, gnutls_privkey_t key, GError **error)
{
    g_autofree char *subject = NULL;

    for (unsigned i = 0; i < certificates->len; i++) {
        if (private_key_matches(certificates->pdata[i], key)) {
            swap(certificates, 0, i);
            return true;
        }
    }
    subject = x509_subject(certificates->pdata[0]);
    return reject(error, "the key does not match the certificate \"%s\"", subject);
}

static void order_issuers(GPtrArray *certificates)
{
    for (unsigned next = 1; next < certificates->len; next++) {
        for (unsigned i = next; i < certificates->len; i++) {
            if (gnutls_x509_crt_check_issuer(certificates->pdata[next - 1],
                                             certificates->pdata[i])) {
                swap(certificates, next, i);
                break;
            }
        }
    }
}

GVariant *chain_for_key(GPtrArray *certificates, gnutls_privkey_t key, GError **error)
{
    if (!move_leaf_first(certificates, key, error))
        return NULL;
    order_issuers(certificates);
    return chain_of_certificates(certificates, error);
}

GVariant *chain_for_pkcs8(GPtrArray *certificates, const Secret *pkcs8, GError **error)
{
    gnutls_datum_t data = datum_view(pkcs8->data, pkcs8->size);
    g_auto(gnutls_privkey_t) key = private_key_import(&data, error);

    return key ? chain_for_key(certificates, key, error) : NULL;
}

GVariant *chain_of_certificates(const GPtrArray *certificates, GError **error)
{
    g_auto(GVariantBuilder) chain = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE(CHAIN_TYPE));

    for (unsigned i = 0; i < certificates->len; i++) {
        g_auto(gnutls_datum_t) der = { 0 };

        if (!x509_check(gnutls_x509_crt_export2(certificates->pdata[i], GNUTLS_X509_FMT_DER, &der),
                        CAUSE_NO_CREDENTIALS, "unreadable certificate", error))
            return NULL;
        g_variant_builder_add_value(&chain, datum_to_variant(&der));
    }
    return g_variant_builder_end(&chain);
}
