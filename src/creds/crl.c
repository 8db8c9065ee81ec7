// SPDX-License-Identifier: GPL-2.0-or-later
/* Builds the table of revoked certificates, and searches it. */
#include "creds/crl.h"

#include "base/text.h"
#include "creds/bundle.h"

#include <gnutls/crypto.h>
#include <stdlib.h>
#include <string.h>

/* RFC 5280 allows 20 bytes, and some CAs use more. */
#define SERIAL_MAX 128

typedef struct {
    uint8_t hash[32];
    int64_t revoked_at;
} Entry;

static int compare_entries(const void *a, const void *b)
{
    return memcmp(((const Entry *)a)->hash, ((const Entry *)b)->hash, sizeof(((Entry *)0)->hash));
}

/* The issuer's DER delimits itself. Leading zeroes do not change a serial number. */
static int hash_entry(Entry *entry, const gnutls_datum_t *issuer, const uint8_t *serial,
                      size_t size)
{
    gnutls_hash_hd_t hash;
    int result = gnutls_hash_init(&hash, GNUTLS_DIG_SHA256);

    if (result < 0)
        return result;
    for (; size > 1 && *serial == 0; size--)
        serial++;
    result = gnutls_hash(hash, issuer->data, issuer->size);
    if (result >= 0)
        result = gnutls_hash(hash, serial, size);
    gnutls_hash_deinit(hash, entry->hash);
    return result;
}

static int add_entries(GArray *entries, gnutls_x509_crl_t crl)
{
    g_auto(gnutls_datum_t) issuer = { 0 };
    gnutls_x509_crl_iter_t position = NULL;
    int result = gnutls_x509_crl_get_raw_issuer_dn(crl, &issuer);

    if (result < 0)
        return result;
    while (result >= 0) {
        uint8_t serial[SERIAL_MAX];
        size_t size = sizeof(serial);
        Entry entry;
        time_t when;

        result = gnutls_x509_crl_iter_crt_serial(crl, &position, serial, &size, &when);
        if (result >= 0)
            result = hash_entry(&entry, &issuer, serial, size);
        if (result >= 0) {
            entry.revoked_at = when;
            g_array_append_val(entries, entry);
        }
    }
    gnutls_x509_crl_iter_deinit(position);
    return result == GNUTLS_E_REQUESTED_DATA_NOT_AVAILABLE ? 0 : result;
}

static bool add_crl(GArray *entries, GBytes *bytes, int64_t *next_update, GError **error)
{
    g_auto(gnutls_x509_crl_t) crl = NULL;
    gnutls_datum_t der = datum_of_bytes(bytes);
    int result = gnutls_x509_crl_init(&crl);
    time_t due;

    if (result >= 0)
        result = gnutls_x509_crl_import(crl, &der, GNUTLS_X509_FMT_DER);
    if (result >= 0)
        result = add_entries(entries, crl);
    if (!x509_check(result, CAUSE_NO_CREDENTIALS, "not a valid CRL", error))
        return false;
    due = gnutls_x509_crl_get_next_update(crl);
    if (due != (time_t)-1)
        *next_update = MIN(*next_update, due);
    return true;
}

GVariant *crl_index(const Secret *file, GError **error)
{
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(Entry));
    g_autoptr(GPtrArray) ders = bundle_crls(file, error);
    int64_t next_update = INT64_MAX;

    if (!ders)
        return NULL;
    for (unsigned i = 0; i < ders->len; i++) {
        if (!add_crl(entries, ders->pdata[i], &next_update, error)) {
            g_prefix_error(error, "entry %u of %u: ", i + 1, ders->len);
            return NULL;
        }
    }
    g_array_sort(entries, compare_entries);
    /* As 64-bit words, so that GVariant aligns the table. */
    return g_variant_new("(x@at)", next_update,
                         g_variant_new_fixed_array(G_VARIANT_TYPE_UINT64, entries->data,
                                                   entries->len * (sizeof(Entry) / 8), 8));
}

int64_t crl_next_update(GVariant *index)
{
    int64_t due;

    g_variant_get_child(index, 0, "x", &due);
    return due;
}

bool crl_check(GVariant *index, gnutls_x509_crt_t certificate, GError **error)
{
    g_autoptr(GVariant) table = g_variant_get_child_value(index, 1);
    size_t count = g_variant_get_size(table) / sizeof(Entry);
    g_auto(gnutls_datum_t) issuer = { 0 };
    g_autofree char *subject = NULL;
    g_autofree char *date = NULL;
    uint8_t serial[SERIAL_MAX];
    size_t size = sizeof(serial);
    const Entry *found;
    Entry wanted;
    int result = gnutls_x509_crt_get_raw_issuer_dn(certificate, &issuer);

    if (result >= 0)
        result = gnutls_x509_crt_get_serial(certificate, serial, &size);
    if (result >= 0)
        result = hash_entry(&wanted, &issuer, serial, size);
    if (!x509_check(result, CAUSE_CERT_INVALID, "unreadable serial number", error))
        return false;
    found = count
                ? bsearch(&wanted, g_variant_get_data(table), count, sizeof(Entry), compare_entries)
                : NULL;
    if (!found)
        return true;
    subject = x509_subject(certificate);
    date = text_date(found->revoked_at);
    return fail(error, CAUSE_CERT_REVOKED, "certificate \"%s\" was revoked on %s", subject, date);
}
