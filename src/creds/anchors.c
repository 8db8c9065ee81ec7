// SPDX-License-Identifier: GPL-2.0-or-later
/* Sorts a trust store by the hashes of its subjects, and finds anchors in it. */
#include "creds/anchors.h"

#include "base/problems.h"
#include "creds/store_files.h"
#include "creds/x509.h"

/* The index has the hashes in order, and the certificate for each. */
#define INDEX_TYPE "(auaay)"

#define MAX_BYTES (32 * MIB)
#define MAX_VERIFIED_CHAINS 4096

struct Anchors {
    GVariant *hash_array, *ders;
    const uint32_t *hashes;
    size_t count;
    X509 **parsed; /* Each is NULL until it is needed. */
    Cache *verified;
};

typedef struct {
    uint32_t hash;
    int64_t issued;
    GBytes *der;
} AnchorEntry;

static void entry_clear(void *entry)
{
    g_bytes_unref(((AnchorEntry *)entry)->der);
}

static GArray *entries_new(void)
{
    GArray *entries = g_array_new(false, false, sizeof(AnchorEntry));

    g_array_set_clear_func(entries, entry_clear);
    return entries;
}

static int compare_entries(const void *first, const void *second)
{
    const AnchorEntry *a = first, *b = second;

    if (a->hash != b->hash)
        return a->hash < b->hash ? -1 : 1;
    return (a->issued < b->issued) - (a->issued > b->issued);
}

static bool add_entry(GArray *entries, GBytes *der, GError **error)
{
    g_autoptr(X509) certificate = certificate_load(cursor_of_bytes(der), error);
    AnchorEntry entry;

    if (!certificate)
        return false;
    entry = (AnchorEntry){ name_hash(X509_get_subject_name(certificate)),
                           certificate_validity(certificate).from, g_bytes_ref(der) };
    g_array_append_val(entries, entry);
    return true;
}

static GVariant *sorted_index(GArray *entries)
{
    GVariantBuilder hashes, ders;

    g_array_sort(entries, compare_entries);
    g_variant_builder_init(&hashes, G_VARIANT_TYPE("au"));
    g_variant_builder_init(&ders, G_VARIANT_TYPE("aay"));
    for (unsigned i = 0; i < entries->len; i++) {
        const AnchorEntry *entry = &g_array_index(entries, AnchorEntry, i);

        g_variant_builder_add(&hashes, "u", entry->hash);
        g_variant_builder_add_value(
            &ders, g_variant_new_from_bytes(G_VARIANT_TYPE_BYTESTRING, entry->der, true));
    }
    return g_variant_new(INDEX_TYPE, &hashes, &ders);
}

typedef struct {
    GArray *entries;
    GPtrArray *warnings;
} Indexing;

/* To leave out one CA lets nobody in, whereas to refuse the store would shut out everyone. */
static bool add_or_warn(void *data, GBytes *der, const char *path, GError **error)
{
    const Indexing *indexing = data;
    g_autoptr(GError) unreadable = NULL;

    if (!add_entry(indexing->entries, der, &unreadable)) {
        g_autofree char *fingerprint = sha256_hex(cursor_of_bytes(der));

        problems_add(
            indexing->warnings, PROBLEM_FILE_DAMAGED,
            "x509.truststore %s: the entry with the SHA-256 hash %s is %s; it is not trusted, so replace or remove it",
            path, fingerprint, unreadable->message);
    }
    return true;
}

GVariant *anchors_index(const char *path, Stamps *stamps, GPtrArray *warnings, GError **error)
{
    g_autoptr(GArray) entries = entries_new();
    Indexing indexing = { entries, warnings };
    const StoreReader reader = {
        BUNDLE_CERTIFICATES, "x509.truststore", MAX_BYTES, stamps, warnings, add_or_warn, &indexing,
    };

    if (!store_files_read(&reader, (char *const[]){ (char *)path, NULL }, error))
        return NULL;
    if (entries->len == 0)
        return config_error_null(error, "x509.truststore %s: holds no valid certificate", path);
    return sorted_index(entries);
}

GVariant *anchors_index_one(GBytes *der, GError **error)
{
    g_autoptr(GArray) entries = entries_new();

    return add_entry(entries, der, error) ? sorted_index(entries) : NULL;
}

/* A certificate that libcrypto cannot read is left out, so that the others still count. */
static void add_listed(GArray *entries, gnutls_x509_trust_list_t list)
{
    gnutls_x509_trust_list_iter_t position = NULL;
    gnutls_x509_crt_t next;

    while (gnutls_x509_trust_list_iter_get_ca(list, &position, &next) >= 0) {
        g_auto(gnutls_x509_crt_t) certificate = next;
        g_auto(gnutls_datum_t) der = { 0 };
        g_autoptr(GBytes) bytes = NULL;

        if (gnutls_x509_crt_export2(certificate, GNUTLS_X509_FMT_DER, &der) < 0)
            continue;
        bytes = g_bytes_new(der.data, der.size);
        add_entry(entries, bytes, NULL);
    }
    gnutls_x509_trust_list_iter_deinit(position);
}

/*
 * Returns where GnuTLS keeps the system's store, as a "file" or a "dir". Returns NULL if it is not
 * in that form.
 */
static const char *system_store(const char *form)
{
    g_autofree char *name = g_strconcat("default-trust-store-", form, NULL);

    for (const gnutls_library_config_st *item = gnutls_get_library_config(); item->name; item++) {
        if (g_str_equal(item->name, name))
            return item->value;
    }
    return NULL;
}

/* The system's store is GnuTLS's, as it is for ktls-utils. */
GVariant *anchors_index_system(Stamps *stamps, GError **error)
{
    g_autoptr(GArray) entries = entries_new();
    const char *path = system_store("file") ? system_store("file") : system_store("dir");
    gnutls_x509_trust_list_t list;

    if (path)
        stamps_add(stamps, path);
    if (path && !file_check_obstacle(path, error))
        return NULL;
    if (!x509_check(gnutls_x509_trust_list_init(&list, 0), CAUSE_INTERNAL, "trust list", error))
        return NULL;
    /* A host without a store trusts nobody, and so a failure here is not an error. */
    gnutls_x509_trust_list_add_system_trust(list, 0, 0);
    add_listed(entries, list);
    gnutls_x509_trust_list_deinit(list, true);
    return sorted_index(entries);
}

Anchors *anchors_new(GVariant *index)
{
    Anchors *anchors = g_new0(Anchors, 1);

    g_variant_get(index, "(@au@aay)", &anchors->hash_array, &anchors->ders);
    anchors->hashes =
        g_variant_get_fixed_array(anchors->hash_array, &anchors->count, sizeof(uint32_t));
    anchors->parsed = g_new0(X509 *, anchors->count);
    anchors->verified = cache_new(MAX_VERIFIED_CHAINS, g_free);
    return anchors;
}

void anchors_free(Anchors *anchors)
{
    if (!anchors)
        return;
    cache_free(anchors->verified);
    for (size_t i = 0; i < anchors->count; i++)
        X509_free(anchors->parsed[i]);
    g_free((void *)anchors->parsed);
    g_variant_unref(anchors->hash_array);
    g_variant_unref(anchors->ders);
    g_free(anchors);
}

Cache *anchors_verified(const Anchors *anchors)
{
    return anchors->verified;
}

unsigned anchors_count(const Anchors *anchors)
{
    return (unsigned)anchors->count;
}

X509 *anchors_get(Anchors *anchors, unsigned position)
{
    if (!anchors->parsed[position]) {
        g_autoptr(GVariant) der = g_variant_get_child_value(anchors->ders, position);

        anchors->parsed[position] =
            certificate_load((Cursor){ g_variant_get_data(der), g_variant_get_size(der) }, NULL);
        /* It parsed when it was indexed. */
        libcrypto_assert(anchors->parsed[position] != NULL);
    }
    return anchors->parsed[position];
}

GPtrArray *anchors_named(Anchors *anchors, const X509_NAME *name)
{
    GPtrArray *found = g_ptr_array_new();
    unsigned low = 0, high = anchors_count(anchors);
    uint32_t hash = name_hash(name);

    while (low < high) {
        unsigned middle = low + (high - low) / 2;

        if (anchors->hashes[middle] < hash)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < anchors->count && anchors->hashes[low] == hash; low++) {
        X509 *anchor = anchors_get(anchors, low);

        if (X509_NAME_cmp(X509_get_subject_name(anchor), name) == 0)
            g_ptr_array_add(found, anchor);
    }
    return found;
}

X509 *anchors_find(Anchors *anchors, X509 *certificate)
{
    g_autoptr(GPtrArray) named = anchors_named(anchors, X509_get_subject_name(certificate));

    for (unsigned i = 0; i < named->len; i++) {
        if (X509_cmp(named->pdata[i], certificate) == 0)
            return named->pdata[i];
    }
    return NULL;
}
