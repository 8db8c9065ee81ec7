// SPDX-License-Identifier: GPL-2.0-or-later
/* Sorts a trust store by subject, and finds in it the anchors that a chain names. */
#include "creds/anchors.h"

#include "creds/bundle.h"

#include <string.h>

#define INDEX_TYPE "a(ayay)" /* subject, certificate */

#define MAX_VERIFIED_CHAINS 4096

struct Anchors {
    GVariant *index;
    gnutls_x509_trust_list_t list;
    gnutls_x509_crt_t *parsed; /* by position in the index; NULL until needed */
    Cache *verified;
};

static int compare_subject(GVariant *entry, const gnutls_datum_t *name)
{
    g_autoptr(GVariant) child = g_variant_get_child_value(entry, 0);
    gnutls_datum_t subject = datum_of_variant(child);

    if (subject.size != name->size)
        return subject.size < name->size ? -1 : 1;
    return name->size ? memcmp(subject.data, name->data, name->size) : 0;
}

static int compare_entries(const void *a, const void *b)
{
    g_autoptr(GVariant) child = g_variant_get_child_value(*(GVariant *const *)b, 0);
    gnutls_datum_t subject = datum_of_variant(child);

    return compare_subject(*(GVariant *const *)a, &subject);
}

static bool add_entry(GPtrArray *entries, gnutls_x509_crt_t certificate, const gnutls_datum_t *der,
                      GError **error)
{
    g_auto(gnutls_datum_t) subject = { 0 };

    if (!x509_check(gnutls_x509_crt_get_raw_dn(certificate, &subject), CAUSE_NO_CREDENTIALS,
                    "unreadable subject", error))
        return false;
    g_ptr_array_add(entries, g_variant_ref_sink(g_variant_new(
                                 "(@ay@ay)", datum_to_variant(&subject), datum_to_variant(der))));
    return true;
}

static GVariant *sorted(GPtrArray *entries)
{
    g_ptr_array_sort(entries, compare_entries);
    return g_variant_new_array(g_variant_type_element(G_VARIANT_TYPE(INDEX_TYPE)),
                               (GVariant **)entries->pdata, entries->len);
}

GVariant *anchors_index(const Secret *file, GError **error)
{
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func((GDestroyNotify)g_variant_unref);
    g_autoptr(GPtrArray) ders = bundle_certificates(file, error);

    if (!ders)
        return NULL;
    for (unsigned i = 0; i < ders->len; i++) {
        gnutls_datum_t der = datum_of_bytes(ders->pdata[i]);
        g_auto(gnutls_x509_crt_t) certificate = x509_parse(&der, CAUSE_NO_CREDENTIALS, error);

        if (!certificate || !add_entry(entries, certificate, &der, error)) {
            g_prefix_error(error, "entry %u of %u: ", i + 1, ders->len);
            return NULL;
        }
    }
    return sorted(entries);
}

static bool add_listed(GPtrArray *entries, gnutls_x509_trust_list_t list, GError **error)
{
    gnutls_x509_trust_list_iter_t position = NULL;
    bool ok = true;

    while (ok) {
        g_auto(gnutls_x509_crt_t) certificate = NULL;
        g_auto(gnutls_datum_t) der = { 0 };
        gnutls_x509_crt_t next;

        if (gnutls_x509_trust_list_iter_get_ca(list, &position, &next) < 0)
            break;
        certificate = next;
        ok = x509_check(gnutls_x509_crt_export2(certificate, GNUTLS_X509_FMT_DER, &der),
                        CAUSE_NO_CREDENTIALS, "unreadable certificate", error) &&
             add_entry(entries, certificate, &der, error);
    }
    gnutls_x509_trust_list_iter_deinit(position);
    return ok;
}

/* Where GnuTLS keeps the system's store: "file" or "dir". NULL if not in that form. */
static const char *system_store(const char *form)
{
    g_autofree char *name = g_strconcat("default-trust-store-", form, NULL);

    for (const gnutls_library_config_st *item = gnutls_get_library_config(); item->name; item++) {
        if (g_str_equal(item->name, name))
            return item->value;
    }
    return NULL;
}

GVariant *anchors_index_system(Stamps *stamps, GError **error)
{
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func((GDestroyNotify)g_variant_unref);
    const char *path = system_store("file") ? system_store("file") : system_store("dir");
    gnutls_x509_trust_list_t list;
    bool ok;

    if (path)
        stamps_add(stamps, path);
    if (!x509_check(gnutls_x509_trust_list_init(&list, 0), CAUSE_INTERNAL, "trust list", error))
        return NULL;
    /* A host without a store trusts nobody, and so a failure here is not an error. */
    gnutls_x509_trust_list_add_system_trust(list, 0, 0);
    ok = add_listed(entries, list, error);
    gnutls_x509_trust_list_deinit(list, true);
    return ok ? sorted(entries) : NULL;
}

Anchors *anchors_new(GVariant *index)
{
    Anchors *anchors = g_new0(Anchors, 1);

    anchors->index = g_variant_ref(index);
    anchors->verified = cache_new(MAX_VERIFIED_CHAINS, NULL);
    anchors->parsed = g_new0(gnutls_x509_crt_t, g_variant_n_children(index));
    if (gnutls_x509_trust_list_init(&anchors->list, 0) < 0)
        g_error("out of memory");
    return anchors;
}

void anchors_free(Anchors *anchors)
{
    if (!anchors)
        return;
    gnutls_x509_trust_list_deinit(anchors->list, true);
    g_variant_unref(anchors->index);
    cache_free(anchors->verified);
    g_free(anchors->parsed);
    g_free(anchors);
}

Cache *anchors_verified(const Anchors *anchors)
{
    return anchors->verified;
}

static int compare_at(const Anchors *anchors, size_t position, const gnutls_datum_t *name)
{
    g_autoptr(GVariant) entry = g_variant_get_child_value(anchors->index, position);

    return compare_subject(entry, name);
}

static bool parse_at(Anchors *anchors, size_t position, GError **error)
{
    g_autoptr(GVariant) bytes = NULL;
    g_auto(gnutls_x509_crt_t) anchor = NULL;
    gnutls_datum_t der;

    g_variant_get_child(anchors->index, position, "(@ay@ay)", NULL, &bytes);
    der = datum_of_variant(bytes);
    anchor = x509_parse(&der, CAUSE_INTERNAL, error);
    if (!anchor)
        return false;
    if (gnutls_x509_trust_list_add_cas(anchors->list, &anchor, 1, 0) != 1)
        return fail(error, CAUSE_OVERLOAD, "out of memory");
    anchors->parsed[position] = g_steal_pointer(&anchor);
    return true;
}

static bool find_named(Anchors *anchors, const gnutls_datum_t *name, GPtrArray *found,
                       GError **error)
{
    size_t count = g_variant_n_children(anchors->index), low = 0, high = count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (compare_at(anchors, middle, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < count && compare_at(anchors, low, name) == 0; low++) {
        if (!anchors->parsed[low] && !parse_at(anchors, low, error))
            return false;
        if (!g_ptr_array_find(found, anchors->parsed[low], NULL))
            g_ptr_array_add(found, anchors->parsed[low]);
    }
    return true;
}

gnutls_x509_trust_list_t anchors_for_chain(Anchors *anchors, const GPtrArray *chain,
                                           GPtrArray *candidates, GError **error)
{
    for (unsigned i = 0; i < chain->len; i++) {
        g_auto(gnutls_datum_t) subject = { 0 };
        g_auto(gnutls_datum_t) issuer = { 0 };

        if (!x509_check(gnutls_x509_crt_get_raw_dn(chain->pdata[i], &subject), CAUSE_CERT_INVALID,
                        "unreadable subject", error) ||
            !x509_check(gnutls_x509_crt_get_raw_issuer_dn(chain->pdata[i], &issuer),
                        CAUSE_CERT_INVALID, "unreadable issuer", error) ||
            !find_named(anchors, &subject, candidates, error) ||
            !find_named(anchors, &issuer, candidates, error))
            return NULL;
    }
    return anchors->list;
}
