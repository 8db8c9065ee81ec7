// SPDX-License-Identifier: GPL-2.0-or-later
/* Parses a certificate, and gives its dates, its names and its link to an issuer. */
#include "creds/certificate.h"

#include "base/text.h"
#include "config/names.h"

#include <arpa/inet.h>
#include <gnutls/x509.h>
#include <openssl/err.h>
#include <string.h>
#include <time.h>

typedef X509 *(*Decoder)(X509 **reused, const unsigned char **der, long size);

static X509 *decode(Decoder decoder, Cursor der, Cause cause, GError **error)
{
    const uint8_t *end = der.data;
    g_autoptr(X509) certificate = NULL;

    /* Otherwise the reason could be that for another peer's bad signature. */
    ERR_clear_error();
    certificate = decoder(NULL, &end, (long)der.size);
    if (!certificate)
        return fail_null(error, cause, "not a valid certificate: %s", libcrypto_reason());
    if (end != der.data + der.size)
        return fail_null(error, cause, "not a valid certificate: other data follows it");
    return g_steal_pointer(&certificate);
}

X509 *certificate_parse(Cursor der, Cause cause, GError **error)
{
    return decode(d2i_X509, der, cause, error);
}

X509 *certificate_load(Cursor der, GError **error)
{
    return decode(d2i_X509_AUX, der, CAUSE_NO_CREDENTIALS, error);
}

static void certificate_free(void *certificate)
{
    X509_free(certificate);
}

GPtrArray *certificate_list_new(void)
{
    return g_ptr_array_new_with_free_func(certificate_free);
}

GBytes *certificate_der(const X509 *certificate)
{
    return der_encode(certificate, ASN1_ITEM_rptr(X509));
}

GBytes *serial_bytes(const ASN1_INTEGER *serial)
{
    g_autoptr(GBytes) encoded = der_encode(serial, ASN1_ITEM_rptr(ASN1_INTEGER));
    Cursor der = cursor_of_bytes(encoded), content = { 0 };

    libcrypto_assert(der_take(&der, DER_TAG_INTEGER, NULL, &content));
    return g_bytes_new(content.data, content.size);
}

/* timegm() would look for the time zone's file, which a worker may not open. */
int64_t time_seconds(const ASN1_TIME *time, int64_t otherwise)
{
    static const struct tm epoch = { .tm_year = 70, .tm_mday = 1 };
    int days, seconds;
    struct tm fields;

    if (!time || !ASN1_TIME_to_tm(time, &fields) ||
        !OPENSSL_gmtime_diff(&days, &seconds, &epoch, &fields))
        return otherwise;
    return (int64_t)days * 24 * 60 * 60 + seconds;
}

Validity certificate_validity(const X509 *certificate)
{
    return (Validity){ time_seconds(X509_get0_notBefore(certificate), INT64_MAX),
                       time_seconds(X509_get0_notAfter(certificate), 0) };
}

Validity certificates_validity(const GPtrArray *certificates, unsigned count)
{
    Validity all = { INT64_MIN, INT64_MAX };

    for (unsigned i = 0; i < count; i++) {
        Validity one = certificate_validity(certificates->pdata[i]);

        all = (Validity){ MAX(all.from, one.from), MIN(all.until, one.until) };
    }
    return all;
}

/*
 * Appends @text with the escapes of RFC 4514. Returns false, and appends nothing, if it is not
 * UTF-8.
 */
static bool append_escaped(GString *out, const uint8_t *text, int size)
{
    if (size < 0 || (size > 0 && !g_utf8_validate_len((const char *)text, size, NULL)))
        return false;
    for (int i = 0; i < size; i++) {
        bool at_edge = i == 0 || i == size - 1;

        if (strchr(",+\"\\<>;", text[i]) || (text[i] == '#' && i == 0) ||
            (text[i] == ' ' && at_edge))
            g_string_append_c(out, '\\');
        g_string_append_c(out, (char)text[i]);
    }
    return true;
}

/* Some CAs put UTF-8 into these three types of string, which libcrypto would read as Latin-1. */
static bool append_text_value(GString *out, const ASN1_STRING *value)
{
    int type = ASN1_STRING_type(value), size;
    uint8_t *text = NULL;
    bool is_text;

    if ((type == V_ASN1_PRINTABLESTRING || type == V_ASN1_IA5STRING || type == V_ASN1_T61STRING) &&
        append_escaped(out, ASN1_STRING_get0_data(value), ASN1_STRING_length(value)))
        return true;
    size = ASN1_STRING_to_UTF8(&text, value);
    is_text = append_escaped(out, text, size);
    OPENSSL_free(text);
    return is_text;
}

/* What is not known to be text is written as # and its encoding in hexadecimal. */
static void append_attribute(GString *out, const X509_NAME_ENTRY *entry)
{
    const ASN1_STRING *value = X509_NAME_ENTRY_get_data(entry);
    g_autoptr(GBytes) encoded = NULL;
    g_autofree char *hex = NULL;
    OidText oid = oid_text(X509_NAME_ENTRY_get_object(entry));
    const char *type = gnutls_x509_dn_oid_name(oid.text, 0);

    g_string_append(out, type ? type : oid.text);
    g_string_append_c(out, '=');
    if (type && append_text_value(out, value))
        return;
    encoded = der_encode(value, ASN1_ITEM_rptr(ASN1_PRINTABLE));
    hex = text_hex(g_bytes_get_data(encoded, NULL), g_bytes_get_size(encoded));
    g_string_append_printf(out, "#%s", hex);
}

static int part_of(const X509_NAME *name, int index)
{
    return X509_NAME_ENTRY_set(X509_NAME_get_entry(name, index));
}

/* The parts of a name are written last to first, and the attributes of one part first to last. */
char *name_text(const X509_NAME *name)
{
    GString *out = g_string_new("");

    for (int end = X509_NAME_entry_count(name), start; end > 0; end = start) {
        start = end - 1;
        while (start > 0 && part_of(name, start - 1) == part_of(name, start))
            start--;
        for (int i = start; i < end; i++) {
            if (out->len > 0)
                g_string_append_c(out, i == start ? ',' : '+');
            append_attribute(out, X509_NAME_get_entry(name, i));
        }
    }
    return g_string_free(out, false);
}

char *name_shown(const X509_NAME *name)
{
    g_autofree char *text = name_text(name);

    return *text ? text_escape(text, strlen(text)) : g_strdup("(no name)");
}

uint32_t name_hash(const X509_NAME *name)
{
    return (uint32_t)X509_NAME_hash_ex(name, NULL, NULL, NULL);
}

char *certificate_subject(const X509 *certificate)
{
    const X509_NAME *subject = X509_get_subject_name(certificate);
    g_auto(GStrv) others = NULL;

    if (X509_NAME_entry_count(subject) == 0)
        others = certificate_alt_names(certificate);
    return others && others[0] ? g_strdup(others[0]) : name_shown(subject);
}

char *certificate_issuer(const X509 *certificate)
{
    return name_shown(X509_get_issuer_name(certificate));
}

char *certificate_serial(const X509 *certificate)
{
    g_autoptr(BIGNUM) number = ASN1_INTEGER_to_BN(X509_get0_serialNumber(certificate), NULL);
    char *hex = number ? BN_bn2hex(number) : NULL, *text = g_strdup(hex);

    libcrypto_assert(hex != NULL);
    OPENSSL_free(hex);
    return text;
}

char *alt_name_address(const ASN1_OCTET_STRING *address)
{
    int size = ASN1_STRING_length(address);
    char text[INET6_ADDRSTRLEN];

    if (size != sizeof(struct in_addr) && size != sizeof(struct in6_addr))
        return NULL;
    return g_strdup(inet_ntop(size == sizeof(struct in_addr) ? AF_INET : AF_INET6,
                              ASN1_STRING_get0_data(address), text, sizeof(text)));
}

static char *labelled(const char *label, const ASN1_STRING *value)
{
    GString *text = g_string_new(label);

    text_append_escaped(text, (const char *)ASN1_STRING_get0_data(value),
                        (size_t)ASN1_STRING_length(value));
    return g_string_free(text, false);
}

static char *format_alt_name(const GENERAL_NAME *name)
{
    g_autofree char *address = NULL;

    switch (name->type) {
    case GEN_DNS:
        return labelled("DNS:", name->d.dNSName);
    case GEN_URI:
        return labelled("URI:", name->d.uniformResourceIdentifier);
    case GEN_EMAIL:
        return labelled("email:", name->d.rfc822Name);
    case GEN_IPADD:
        address = alt_name_address(name->d.iPAddress);
        return address ? g_strconcat("IP:", address, NULL) : NULL;
    default:
        return NULL;
    }
}

char **certificate_alt_names(const X509 *certificate)
{
    g_autoptr(GENERAL_NAMES) names =
        X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
    g_autoptr(GStrvBuilder) list = g_strv_builder_new();

    for (int i = 0; i < sk_GENERAL_NAME_num(names); i++) {
        g_autofree char *text = format_alt_name(sk_GENERAL_NAME_value(names, i));

        if (text)
            g_strv_builder_add(list, text);
    }
    return g_strv_builder_end(list);
}

bool key_ids_agree(const ASN1_OCTET_STRING *a, const ASN1_OCTET_STRING *b)
{
    return !a || !b || ASN1_OCTET_STRING_cmp(a, b) == 0;
}

/*
 * X509_check_issued() also compares the serial number in an authority key identifier, and so would
 * part a renewed CA certificate from all that its key had signed before.
 */
bool certificate_names_issuer(X509 *certificate, X509 *issuer)
{
    return X509_NAME_cmp(X509_get_issuer_name(certificate), X509_get_subject_name(issuer)) == 0 &&
           key_ids_agree(X509_get0_authority_key_id(certificate), X509_get0_subject_key_id(issuer));
}

bool certificate_is_signed_by(X509 *certificate, X509 *issuer)
{
    return certificate_names_issuer(certificate, issuer) && X509_get0_pubkey(issuer) &&
           X509_verify(certificate, X509_get0_pubkey(issuer)) == 1;
}

bool certificate_may_sign(X509 *certificate)
{
    return X509_get_key_usage(certificate) & KU_DIGITAL_SIGNATURE;
}

char *http_url_of(const GENERAL_NAME *name)
{
    g_autofree char *url = NULL;

    if (name->type != GEN_URI)
        return NULL;
    url = g_strndup((const char *)ASN1_STRING_get0_data(name->d.ia5),
                    (size_t)ASN1_STRING_length(name->d.ia5));
    return url_check(url, NULL) ? g_steal_pointer(&url) : NULL;
}

Cursor certificate_key_bytes(Cursor der)
{
    const int sequences_before = 4; /* They are the algorithm, issuer, validity and subject. */
    Cursor fields = { 0 }, key = { 0 };

    der_take(&der, DER_TAG_SEQUENCE, NULL, &der);
    der_take(&der, DER_TAG_SEQUENCE, NULL, &fields);
    der_take(&fields, DER_TAG_VERSION, NULL, NULL);
    der_take(&fields, DER_TAG_INTEGER, NULL, NULL);
    for (int i = 0; i <= sequences_before; i++) {
        if (!der_take(&fields, DER_TAG_SEQUENCE, &key, NULL))
            return (Cursor){ 0 };
    }
    return key;
}
