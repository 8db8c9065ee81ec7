// SPDX-License-Identifier: GPL-2.0-or-later
/* Parses a certificate, and gives its dates and its names. */
#include "creds/x509.h"

#include "base/text.h"

#include <arpa/inet.h>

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

bool x509_read_alt_names(gnutls_x509_crt_t certificate, gnutls_subject_alt_names_t *names)
{
    g_auto(gnutls_datum_t) extension = { 0 };
    int result = gnutls_x509_crt_get_extension_by_oid2(certificate, GNUTLS_X509EXT_OID_SAN, 0,
                                                       &extension, NULL);

    if (gnutls_subject_alt_names_init(names) < 0)
        return false;
    return result == GNUTLS_E_REQUESTED_DATA_NOT_AVAILABLE ||
           (result >= 0 && gnutls_x509_ext_import_subject_alt_names(&extension, *names, 0) >= 0);
}

char **x509_alt_names(gnutls_x509_crt_t certificate)
{
    g_autoptr(GStrvBuilder) list = g_strv_builder_new();
    g_auto(gnutls_subject_alt_names_t) names = NULL;
    gnutls_datum_t name;
    unsigned type;

    if (!x509_read_alt_names(certificate, &names))
        return g_strv_builder_end(list);
    for (unsigned i = 0; gnutls_subject_alt_names_get(names, i, &type, &name, NULL) >= 0; i++) {
        g_autofree char *text = format_alt_name(type, &name);

        if (text)
            g_strv_builder_add(list, text);
    }
    return g_strv_builder_end(list);
}
