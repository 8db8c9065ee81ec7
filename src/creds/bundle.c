// SPDX-License-Identifier: GPL-2.0-or-later
/* Takes a file apart, and says what it holds instead if that is not what was wanted. */
#include "creds/bundle.h"

#include "creds/x509.h"

#include <gnutls/pkcs12.h>
#include <gnutls/pkcs7.h>
#include <string.h>

G_DEFINE_AUTO_CLEANUP_FREE_FUNC(gnutls_pkcs12_t, gnutls_pkcs12_deinit, NULL)
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(gnutls_pkcs7_t, gnutls_pkcs7_deinit, NULL)

#define PEM_BEGIN "-----BEGIN "

static void add_datum(GPtrArray *list, const gnutls_datum_t *datum)
{
    g_ptr_array_add(list, g_bytes_new(datum->data, datum->size));
}

/* Adds the PEM blocks called @label. One at a time, so that a large file takes little memory. */
static bool add_pem_blocks(GPtrArray *list, const Secret *file, const char *label, GError **error)
{
    g_autofree char *begin = g_strconcat(PEM_BEGIN, label, "-----", NULL);
    const char *end = (const char *)file->data + file->size;
    const char *block = memmem(file->data, file->size, begin, strlen(begin));

    while (block) {
        const char *next =
            memmem(block + 1, (size_t)(end - block - 1), PEM_BEGIN, strlen(PEM_BEGIN));
        gnutls_datum_t pem = datum_view(block, (size_t)((next ? next : end) - block));
        g_auto(gnutls_datum_t) der = { 0 };

        if (gnutls_pem_base64_decode2(label, &pem, &der) < 0)
            return reject(error, "%s block %u is damaged or cut short", label, list->len + 1);
        add_datum(list, &der);
        block = next ? memmem(next, (size_t)(end - next), begin, strlen(begin)) : NULL;
    }
    return true;
}

static void add_pkcs7(GPtrArray *list, const Secret *file, gnutls_x509_crt_fmt_t format)
{
    gnutls_datum_t data = datum_view(file->data, file->size);
    g_auto(gnutls_pkcs7_t) bundle = NULL;

    if (gnutls_pkcs7_init(&bundle) < 0 || gnutls_pkcs7_import(bundle, &data, format) < 0)
        return;
    for (unsigned i = 0;; i++) {
        g_auto(gnutls_datum_t) der = { 0 };

        if (gnutls_pkcs7_get_crt_raw2(bundle, i, &der) < 0)
            return;
        add_datum(list, &der);
    }
}

/* The label of the file's first PEM block, or NULL. */
static char *first_label(const Secret *file)
{
    const char *begin = memmem(file->data, file->size, PEM_BEGIN, strlen(PEM_BEGIN));

    if (!begin)
        return NULL;
    begin += strlen(PEM_BEGIN);
    return g_strndup(begin, MIN(strspn(begin, G_CSET_A_2_Z G_CSET_DIGITS " "), 40));
}

static GPtrArray *split(const Secret *file, const char *label, bool pkcs7, GError **error)
{
    g_autoptr(GPtrArray) list = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    g_autofree char *found = first_label(file);
    gnutls_datum_t whole = datum_view(file->data, file->size);

    if (!add_pem_blocks(list, file, label, error))
        return NULL;
    if (list->len == 0 && pkcs7)
        add_pkcs7(list, file, found ? GNUTLS_X509_FMT_PEM : GNUTLS_X509_FMT_DER);
    if (list->len == 0 && !found && file->data[0] == DER_SEQUENCE)
        add_datum(list, &whole);
    if (list->len > 0)
        return g_steal_pointer(&list);
    if (found)
        return reject_null(error, "holds a PEM \"%s\" but no \"%s\"", found, label);
    if (file->size == 0)
        return reject_null(error, "is empty");
    return reject_null(error, "is neither DER nor PEM (which must be ASCII or UTF-8)");
}

static bool is_pkcs12(const Secret *file)
{
    gnutls_datum_t data = datum_view(file->data, file->size);
    g_auto(gnutls_pkcs12_t) archive = NULL;

    return gnutls_pkcs12_init(&archive) >= 0 &&
           gnutls_pkcs12_import(archive, &data, GNUTLS_X509_FMT_DER, 0) >= 0;
}

GPtrArray *bundle_certificates(const Secret *file, GError **error)
{
    if (is_pkcs12(file))
        return reject_null(error, "is a PKCS#12 archive; unpack it with openssl pkcs12 -noenc");
    return split(file, "CERTIFICATE", true, error);
}

GPtrArray *bundle_crls(const Secret *file, GError **error)
{
    return split(file, "X509 CRL", false, error);
}
