// SPDX-License-Identifier: GPL-2.0-or-later
/* Tag files and the journal spell names as GnuTLS does, so name_text() is compared with that. */
#include "../site.h"

#include <openssl/err.h>

typedef struct {
    const char *oid;
    int type;
    const char *bytes;
    int size; /* This is needed only if the bytes hold a zero. */
    bool joins_previous;
} Attribute;

#define CN "2.5.4.3"
#define COUNTRY "2.5.4.6"
#define ORGANIZATION "2.5.4.10"
#define EMAIL "1.2.840.113549.1.9.1"
#define PRIVATE "1.3.6.1.4.1.32473.1"

static GBytes *plain_certificate;

/* Neither library checks the signature when it parses this. */
static GBytes *certificate_for(const Attribute *attributes, size_t count)
{
    g_autoptr(X509) certificate =
        certificate_parse(cursor_of_bytes(plain_certificate), CAUSE_INTERNAL, NULL);
    X509_NAME *name = X509_NAME_new();

    for (const Attribute *each = attributes; each < attributes + count; each++)
        g_assert_true(X509_NAME_add_entry_by_txt(
            name, each->oid, each->type, (const uint8_t *)each->bytes, each->size ? each->size : -1,
            -1, each->joins_previous ? -1 : 0));
    g_assert_true(X509_set_subject_name(certificate, name));
    g_assert_cmpint(i2d_re_X509_tbs(certificate, NULL), >, 0);
    X509_NAME_free(name);
    return certificate_der(certificate);
}

/* With @different, the two libraries must disagree, and ours must be that. */
static void compare(const Attribute *attributes, size_t count, const char *different)
{
    g_autoptr(GBytes) der = certificate_for(attributes, count);
    g_autoptr(X509) ours = certificate_parse(cursor_of_bytes(der), CAUSE_INTERNAL, NULL);
    g_autofree char *text = name_text(X509_get_subject_name(ours));
    gnutls_datum_t bytes = datum_of_bytes(der);
    g_auto(gnutls_x509_crt_t) theirs = NULL;
    g_auto(gnutls_datum_t) written = { 0 };

    SUCCEEDS(gnutls_x509_crt_init(&theirs));
    SUCCEEDS(gnutls_x509_crt_import(theirs, &bytes, GNUTLS_X509_FMT_DER));
    gnutls_x509_crt_get_dn3(theirs, &written, 0);
    g_assert_cmpstr(text, ==, different ? different : (char *)written.data);
    if (different)
        g_assert_cmpstr(text, !=, (char *)written.data);
}

static void test_attributes(void)
{
    static const struct {
        int type;
        const char *oids;
    } groups[] = {
        { V_ASN1_UTF8STRING,
          "2.5.4.3 2.5.4.4 2.5.4.7 2.5.4.8 2.5.4.9 2.5.4.10 2.5.4.11 2.5.4.12 2.5.4.13 2.5.4.15 "
          "2.5.4.17 2.5.4.41 2.5.4.42 2.5.4.43 2.5.4.44 2.5.4.65 2.5.4.97 "
          "0.9.2342.19200300.100.1.1 1.3.6.1.4.1.311.60.2.1.1 1.3.6.1.5.5.7.8.5 " PRIVATE },
        { V_ASN1_PRINTABLESTRING, "2.5.4.5 2.5.4.6 2.5.4.20 2.5.4.46 1.3.6.1.4.1.311.60.2.1.3" },
        { V_ASN1_IA5STRING, "0.9.2342.19200300.100.1.25 " EMAIL " " PRIVATE },
        { V_ASN1_NUMERICSTRING, "1.2.643.100.1" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(groups); i++) {
        g_auto(GStrv) oids = g_strsplit(groups[i].oids, " ", 0);

        for (char **oid = oids; *oid; oid++)
            compare(&(Attribute){ *oid, groups[i].type, .bytes = "12" }, 1, NULL);
    }
}

static void test_values(void)
{
    static const Attribute values[] = {
        { CN, V_ASN1_UTF8STRING, .bytes = "Café 東京" },
        { CN, V_ASN1_UTF8STRING, .bytes = " " },
        { CN, V_ASN1_UTF8STRING, .bytes = "a\0b", .size = 3 },
        { CN, V_ASN1_T61STRING, .bytes = "a,b" },
        { CN, V_ASN1_BMPSTRING, .bytes = "\0C\0\xe9\0+", .size = 6 },
        { CN, V_ASN1_PRINTABLESTRING, .bytes = "a_b@c" },
        { CN, V_ASN1_PRINTABLESTRING, .bytes = "Café" },
        { EMAIL, V_ASN1_IA5STRING, .bytes = "josé@example.com" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        compare(&values[i], 1, NULL);
    for (int character = 1; character < 0x80; character++) {
        g_autofree char *text = g_strdup_printf("%ca%cb%c", character, character, character);

        compare(&(Attribute){ CN, V_ASN1_UTF8STRING, .bytes = text }, 1, NULL);
    }
}

static void test_order(void)
{
    static const Attribute name[] = {
        { COUNTRY, V_ASN1_PRINTABLESTRING, .bytes = "NO" },
        { ORGANIZATION, V_ASN1_UTF8STRING, .bytes = "Site" },
        { CN, V_ASN1_UTF8STRING, "a", .joins_previous = true },
        { PRIVATE, V_ASN1_UTF8STRING, "b", .joins_previous = true },
        { CN, V_ASN1_UTF8STRING, .bytes = "c" },
    };

    for (size_t count = 1; count <= G_N_ELEMENTS(name); count++)
        compare(name, count, NULL);
}

static void test_intended_differences(void)
{
    /* GnuTLS writes these in hexadecimal, which no deny rule could match. */
    compare(&(Attribute){ CN, V_ASN1_T61STRING, .bytes = "Caf\xe9" }, 1, "CN=Café");
    compare(&(Attribute){ CN, V_ASN1_T61STRING, .bytes = "Café" }, 1, "CN=Café");
    compare(&(Attribute){ CN, V_ASN1_UNIVERSALSTRING, .bytes = "\0\0\0a", .size = 4 }, 1, "CN=a");
    compare(&(Attribute){ COUNTRY, V_ASN1_UTF8STRING, .bytes = "NO" }, 1, "C=NO");
    compare(&(Attribute){ EMAIL, V_ASN1_UTF8STRING, .bytes = "a@b" }, 1, "EMAIL=a@b");
    /* GnuTLS copies these bytes, which are not UTF-8. */
    compare(&(Attribute){ CN, V_ASN1_PRINTABLESTRING, .bytes = "Caf\xe9" }, 1, "CN=Café");
}

static void test_reason_is_not_an_earlier_one(void)
{
    const Cursor cut_short = { g_bytes_get_data(plain_certificate, NULL), 20 };
    g_autoptr(GError) first = NULL;
    g_autoptr(GError) second = NULL;

    ERR_clear_error();
    g_assert_null(certificate_parse(cut_short, CAUSE_CERT_INVALID, &first));
    ERR_raise(ERR_LIB_EVP, EVP_R_BAD_DECRYPT);
    g_assert_null(certificate_parse(cut_short, CAUSE_CERT_INVALID, &second));
    g_assert_cmpstr(second->message, ==, first->message);
}

int main(int argc, char **argv)
{
    g_auto(gnutls_datum_t) der = { 0 };
    int status;

    g_test_init(&argc, &argv, NULL);
    g_test_set_nonfatal_assertions();
    site_enter();
    SUCCEEDS(gnutls_x509_crt_export2(site_issue((Wish){ .subject = "CN=a" })->certificate,
                                     GNUTLS_X509_FMT_DER, &der));
    plain_certificate = g_bytes_new(der.data, der.size);
    g_test_add_func("/certificate/name/attributes", test_attributes);
    g_test_add_func("/certificate/name/values", test_values);
    g_test_add_func("/certificate/name/order", test_order);
    g_test_add_func("/certificate/name/intended-differences", test_intended_differences);
    g_test_add_func("/certificate/reason", test_reason_is_not_an_earlier_one);
    status = g_test_run();
    g_bytes_unref(plain_certificate);
    site_leave();
    return status;
}
