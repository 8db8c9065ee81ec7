// SPDX-License-Identifier: GPL-2.0-or-later
/* A file of certificates or CRLs. Our index of a CRL must find all that libcrypto reads in it. */
#include "creds/bundle.h"
#include "creds/crl.h"
#include "fuzz.h"

static void read_certificate(GBytes *der)
{
    g_autoptr(X509) certificate = certificate_load(cursor_of_bytes(der), NULL);
    g_autofree char *name = NULL;
    g_autofree char *shown = NULL;

    if (!certificate)
        return;
    name = name_text(X509_get_issuer_name(certificate));
    shown = certificate_subject(certificate);
    g_assert(g_utf8_validate(name, -1, NULL) && !strchr(shown, '\n'));
    certificate_validity(certificate);
}

static void find_entries(Crl *crl, X509_CRL *whole)
{
    const STACK_OF(X509_REVOKED) *entries = X509_CRL_get_REVOKED(whole);
    g_autoptr(X509) certificate = X509_new();
    bool names_other_issuer = false;

    g_assert(crl_count(crl) == (size_t)MAX(sk_X509_REVOKED_num(entries), 0));
    g_assert(X509_set_issuer_name(certificate, X509_CRL_get_issuer(whole)));
    for (int i = 0; i < sk_X509_REVOKED_num(entries); i++) {
        const X509_REVOKED *entry = sk_X509_REVOKED_value(entries, i);
        CrlEntry found;

        names_other_issuer |= X509_REVOKED_get_ext_by_NID(entry, NID_certificate_issuer, -1) >= 0;
        g_assert(X509_set_serialNumber(certificate,
                                       (ASN1_INTEGER *)X509_REVOKED_get0_serialNumber(entry)));
        g_assert(crl_find(crl, certificate, &found) || names_other_issuer);
    }
}

static void read_crl(GBytes *der)
{
    Cursor bytes = cursor_of_bytes(der);
    g_autoptr(X509_CRL) whole = d2i_X509_CRL(NULL, &bytes.data, (long)bytes.size);
    g_autoptr(GError) error = NULL;
    GVariant *index = crl_index(der, "fuzz.crl", &error);
    g_autoptr(Crl) crl = index ? crl_new(index) : NULL;

    g_assert(!crl != !error);
    if (!crl)
        return;
    g_assert(crl_same_scope(crl, crl) && !crl_is_later(crl, crl));
    if (whole)
        find_entries(crl, whole);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(Secret) file = secret_new(data, size);

    for (BundleKind kind = BUNDLE_CERTIFICATES; kind <= BUNDLE_CRLS; kind++) {
        g_autoptr(GError) error = NULL;
        g_auto(Bundle) bundle = { 0 };
        bool ok = bundle_parse(&bundle, kind, file, &error) &&
                  bundle_require_objects(&bundle, file, &error);

        g_assert(ok == !error);
        g_assert(!bundle.stray || (bundle.stray >= file->data && bundle.stray < file->data + size));
        for (unsigned i = 0; ok && i < bundle.objects->len; i++)
            (kind == BUNDLE_CRLS ? read_crl : read_certificate)(bundle.objects->pdata[i]);
    }
    return 0;
}
