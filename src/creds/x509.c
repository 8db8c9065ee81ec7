// SPDX-License-Identifier: GPL-2.0-or-later
#include "creds/x509.h"

#include "base/address.h"
#include "base/text.h"

#include <arpa/inet.h>
#include <gnutls/pkcs12.h>
#include <gnutls/pkcs7.h>
#include <gnutls/x509-ext.h>
#include <string.h>

G_DEFINE_AUTO_CLEANUP_FREE_FUNC(gnutls_pkcs12_t, gnutls_pkcs12_deinit, NULL)
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(gnutls_pkcs7_t, gnutls_pkcs7_deinit, NULL)
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(gnutls_subject_alt_names_t, gnutls_subject_alt_names_deinit, NULL)

#define PEM_BEGIN "-----BEGIN "
#define DER_SEQUENCE 0x30

gnutls_datum_t datum_view(const void *data, size_t size)
{
    return (gnutls_datum_t){ (unsigned char *)data, (unsigned)size };
}

gnutls_datum_t datum_of_bytes(GBytes *bytes)
{
    return datum_view(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

gnutls_datum_t datum_of_variant(GVariant *byte_array)
{
    return datum_view(g_variant_get_data(byte_array), g_variant_get_size(byte_array));
}

GVariant *datum_to_variant(const gnutls_datum_t *datum)
{
    return g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, datum->data, datum->size, 1);
}

bool x509_check(int result, Cause cause, const char *what, GError **error)
{
    if (result == GNUTLS_E_MEMORY_ERROR)
        cause = CAUSE_OVERLOAD;
    return result >= 0 || fail(error, cause, "%s: %s", what, gnutls_strerror(result));
}

gnutls_x509_crt_t x509_parse(const gnutls_datum_t *der, Cause cause, GError **error)
{
    g_auto(gnutls_x509_crt_t) certificate = NULL;
    int result = gnutls_x509_crt_init(&certificate);

    if (result >= 0)
        result = gnutls_x509_crt_import(certificate, der, GNUTLS_X509_FMT_DER);
    if (!x509_check(result, cause, "not a valid certificate", error))
        return NULL;
    return g_steal_pointer(&certificate);
}

static void certificate_free(void *certificate)
{
    gnutls_x509_crt_deinit(certificate);
}

GPtrArray *x509_list_new(void)
{
    return g_ptr_array_new_with_free_func(certificate_free);
}

Validity x509_validity(const GPtrArray *certificates)
{
    Validity all = { INT64_MIN, INT64_MAX };

    for (unsigned i = 0; i < certificates->len; i++) {
        int64_t from = gnutls_x509_crt_get_activation_time(certificates->pdata[i]);
        int64_t until = gnutls_x509_crt_get_expiration_time(certificates->pdata[i]);

        all = (Validity){ MAX(all.from, from), MIN(all.until, until) };
    }
    return all;
}

char *x509_subject(gnutls_x509_crt_t certificate)
{
    g_auto(gnutls_datum_t) name = { 0 };
    g_auto(GStrv) others = NULL;

    if (gnutls_x509_crt_get_dn3(certificate, &name, 0) >= 0 && name.size > 0)
        return text_escape((char *)name.data, name.size);
    others = x509_alt_names(certificate);
    return g_strdup(others[0] ? others[0] : "(no name)");
}

char *x509_issuer(gnutls_x509_crt_t certificate)
{
    g_auto(gnutls_datum_t) name = { 0 };

    if (gnutls_x509_crt_get_issuer_dn3(certificate, &name, 0) < 0)
        return g_strdup("(no name)");
    return text_escape((char *)name.data, name.size);
}

static char *format_alt_name(unsigned type, const gnutls_datum_t *name)
{
    g_autofree char *text = text_escape((char *)name->data, name->size);
    char ip[INET6_ADDRSTRLEN];

    switch (type) {
    case GNUTLS_SAN_DNSNAME:
        return g_strconcat("DNS:", text, NULL);
    case GNUTLS_SAN_URI:
        return g_strconcat("URI:", text, NULL);
    case GNUTLS_SAN_RFC822NAME:
        return g_strconcat("email:", text, NULL);
    case GNUTLS_SAN_IPADDRESS:
        if (name->size != 4 && name->size != 16)
            return NULL;
        inet_ntop(name->size == 4 ? AF_INET : AF_INET6, name->data, ip, sizeof(ip));
        return g_strconcat("IP:", ip, NULL);
    default:
        return NULL;
    }
}

char **x509_alt_names(gnutls_x509_crt_t certificate)
{
    g_autoptr(GStrvBuilder) list = g_strv_builder_new();
    g_auto(gnutls_subject_alt_names_t) names = NULL;
    g_auto(gnutls_datum_t) extension = { 0 };
    gnutls_datum_t name;
    unsigned type;

    if (gnutls_x509_crt_get_extension_by_oid2(certificate, GNUTLS_X509EXT_OID_SAN, 0, &extension,
                                              NULL) < 0 ||
        gnutls_subject_alt_names_init(&names) < 0 ||
        gnutls_x509_ext_import_subject_alt_names(&extension, names, 0) < 0)
        return g_strv_builder_end(list);
    for (unsigned i = 0; gnutls_subject_alt_names_get(names, i, &type, &name, NULL) >= 0; i++) {
        g_autofree char *text = format_alt_name(type, &name);

        if (text)
            g_strv_builder_add(list, text);
    }
    return g_strv_builder_end(list);
}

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

static bool add_pkcs7(GPtrArray *list, const Secret *file, gnutls_x509_crt_fmt_t format)
{
    gnutls_datum_t data = datum_view(file->data, file->size);
    g_auto(gnutls_pkcs7_t) bundle = NULL;

    if (gnutls_pkcs7_init(&bundle) < 0 || gnutls_pkcs7_import(bundle, &data, format) < 0)
        return false;
    for (unsigned i = 0;; i++) {
        g_auto(gnutls_datum_t) der = { 0 };

        if (gnutls_pkcs7_get_crt_raw2(bundle, i, &der) < 0)
            return true;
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

GPtrArray *x509_split_certificates(const Secret *file, GError **error)
{
    if (is_pkcs12(file))
        return reject_null(error, "is a PKCS#12 archive; unpack it with openssl pkcs12 -noenc");
    return split(file, "CERTIFICATE", true, error);
}

GPtrArray *x509_split_crls(const Secret *file, GError **error)
{
    return split(file, "X509 CRL", false, error);
}
