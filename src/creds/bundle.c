// SPDX-License-Identifier: GPL-2.0-or-later
/* Takes a file apart, and says what it holds instead if that is not what was wanted. */
#include "creds/bundle.h"

#include "base/text.h"
#include "creds/certificate.h"

#include <openssl/pkcs7.h>
#include <string.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PKCS7, PKCS7_free)

#define PEM_BEGIN "-----BEGIN "
#define PEM_END "-----END "
#define MAX_LABEL_BYTES 40

static const struct {
    const char *noun;
    const char *labels[4]; /* The first is the usual one. */
} kinds[] = {
    [BUNDLE_CERTIFICATES] = { "certificate",
                              { "CERTIFICATE", "X509 CERTIFICATE", "TRUSTED CERTIFICATE" } },
    [BUNDLE_CRLS] = { "CRL", { "X509 CRL", "CRL" } },
};

static const char *const pkcs7_labels[] = { "PKCS7", "PKCS #7 SIGNED DATA", "CMS", NULL };

void bundle_clear(Bundle *bundle)
{
    g_clear_pointer(&bundle->objects, g_ptr_array_unref);
    g_free(bundle->first_label);
}

const char *bundle_noun(BundleKind kind)
{
    return kinds[kind].noun;
}

/* In a CRL, a time follows the issuer. In a certificate, a sequence of two times does. */
static BundleKind kind_of(Cursor signed_part)
{
    Cursor algorithm, issuer;

    der_take(&signed_part, DER_TAG_INTEGER, NULL, NULL);
    if (der_take(&signed_part, DER_TAG_SEQUENCE, &algorithm, NULL) &&
        der_take(&signed_part, DER_TAG_SEQUENCE, &issuer, NULL) &&
        (der_take(&signed_part, DER_TAG_UTC_TIME, NULL, NULL) ||
         der_take(&signed_part, DER_TAG_GENERALIZED_TIME, NULL, NULL)))
        return BUNDLE_CRLS;
    return BUNDLE_CERTIFICATES;
}

/* Takes a certificate or a CRL from @der, and says which it is. */
static bool take_signed(Cursor *der, Cursor *whole, BundleKind *kind)
{
    Cursor rest = *der, fields, signed_part;

    if (!der_take(&rest, DER_TAG_SEQUENCE, whole, &fields) ||
        !der_take(&fields, DER_TAG_SEQUENCE, NULL, &signed_part))
        return false;
    *kind = kind_of(signed_part);
    *der = rest;
    return true;
}

static bool take_pkcs7(Bundle *bundle, Cursor *der)
{
    const uint8_t *end = der->data;
    g_autoptr(PKCS7) pkcs7 = d2i_PKCS7(NULL, &end, (long)der->size);
    int counts[2];
    Cursor taken;

    if (!pkcs7 || !PKCS7_type_is_signed(pkcs7) || !pkcs7->d.sign)
        return false;
    counts[BUNDLE_CERTIFICATES] = sk_X509_num(pkcs7->d.sign->cert);
    counts[BUNDLE_CRLS] = sk_X509_CRL_num(pkcs7->d.sign->crl);
    bundle->has_other_kind |= counts[!bundle->kind] > 0;
    for (int i = 0; i < counts[bundle->kind]; i++) {
        if (bundle->kind == BUNDLE_CERTIFICATES)
            g_ptr_array_add(bundle->objects,
                            certificate_der(sk_X509_value(pkcs7->d.sign->cert, i)));
        else
            g_ptr_array_add(bundle->objects, der_encode(sk_X509_CRL_value(pkcs7->d.sign->crl, i),
                                                        ASN1_ITEM_rptr(X509_CRL)));
    }
    return cursor_take(der, (size_t)(end - der->data), &taken);
}

static Cursor without_blanks(Cursor text)
{
    while (text.size > 0 && g_ascii_isspace(*text.data))
        text = (Cursor){ text.data + 1, text.size - 1 };
    return text;
}

static bool starts_with(Cursor text, const char *prefix)
{
    return text.size >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

/* PKCS #12 and private keys start with a version, which is 3 only for the first. */
static bool is_pkcs12(Cursor der)
{
    Cursor fields;

    return der_take(&der, DER_TAG_SEQUENCE, NULL, &fields) && starts_with(fields, "\x02\x01\x03");
}

/* Files may have been joined with cat, so there can be several objects in a row. */
static bool read_der(Bundle *bundle, Cursor der, GError **error)
{
    if (is_pkcs12(der))
        return config_error(error, "is a PKCS#12 archive; unpack it with openssl pkcs12 -noenc");
    for (unsigned number = 1; (der = without_blanks(der)).size > 0; number++) {
        BundleKind kind;
        Cursor whole;

        if (!take_signed(&der, &whole, &kind)) {
            if (take_pkcs7(bundle, &der))
                continue;
            return config_error(error, "DER object %u is cut short, or is not a %s", number,
                                kinds[bundle->kind].noun);
        }
        if (kind == bundle->kind)
            g_ptr_array_add(bundle->objects, g_bytes_new(whole.data, whole.size));
        else
            bundle->has_other_kind = true;
    }
    return true;
}

/* Tools put PKCS #7 under the label of a certificate, so the content decides what a block is. */
static bool read_block(Bundle *bundle, Cursor text)
{
    uint8_t *data = g_malloc(text.size / 4 * 3 + 3);
    unsigned leftover = 0;
    int state = 0;
    size_t size = g_base64_decode_step((const char *)text.data, text.size, data, &state, &leftover);
    g_autoptr(GBytes) block = g_bytes_new_take(data, size);
    Cursor der = { data, size }, whole;
    BundleKind kind;

    if (!take_signed(&der, &whole, &kind))
        return take_pkcs7(bundle, &der) && der.size == 0;
    /* What follows the first object stays with it: that is where OpenSSL keeps trust settings. */
    if (kind == bundle->kind)
        g_ptr_array_add(bundle->objects, g_steal_pointer(&block));
    else
        bundle->has_other_kind = true;
    return true;
}

/* Takes the text before @marker, or all of it if there is no marker. */
static Cursor take_until(Cursor *text, const char *marker)
{
    const uint8_t *found = memmem(text->data, text->size, marker, strlen(marker));
    Cursor before = { 0 };

    cursor_take(text, found ? (size_t)(found - text->data) : text->size, &before);
    return before;
}

/* Returns whether the last line of @text, which may be cut short, is a comment. */
static bool ends_in_comment(Cursor text)
{
    size_t start = text.size;
    Cursor line;

    while (start > 0 && text.data[start - 1] != '\n' && text.data[start - 1] != '\r')
        start--;
    line = without_blanks((Cursor){ text.data + start, text.size - start });
    return starts_with(line, "#") || starts_with(line, ";");
}

/* Comments are harmless, and so is what openssl crl and certtool print before a list. */
static void note_stray_text(Bundle *bundle, Cursor text)
{
    static const char *const descriptions[] = { "Certificate", "X.509 Certificate" };
    static const char *const lines[] = { "#",           ";",           "issuer=",   "subject=",
                                         "lastUpdate=", "nextUpdate=", "crlNumber=" };

    while (!bundle->stray && (text = without_blanks(text)).size > 0) {
        Cursor line = take_until(&text, "\n");
        bool is_harmless = false;

        for (size_t i = 0; i < G_N_ELEMENTS(descriptions); i++) {
            if (starts_with(line, descriptions[i]) && !memmem(text.data, text.size, "-----", 5))
                return;
        }
        for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
            is_harmless |= starts_with(line, lines[i]);
        if (!is_harmless)
            bundle->stray = line.data;
    }
}

/* @block runs from its BEGIN line to that of the next block. */
static bool read_pem_block(Bundle *bundle, Cursor block, unsigned number, GError **error)
{
    const char *name = (const char *)block.data + strlen(PEM_BEGIN);
    size_t length = MIN(strspn(name, G_CSET_A_2_Z G_CSET_DIGITS " #"), MAX_LABEL_BYTES);
    g_autofree char *label = g_strndup(name, length);
    g_autofree char *begin = g_strconcat(PEM_BEGIN, label, "-----", NULL);
    g_autofree char *end = g_strconcat(PEM_END, label, "-----", NULL);
    bool is_wanted =
        g_strv_contains(kinds[bundle->kind].labels, label) || g_strv_contains(pkcs7_labels, label);
    bool is_other_kind = g_strv_contains(kinds[!bundle->kind].labels, label);
    Cursor rest = block, body = { 0 }, line;
    bool is_whole = starts_with(rest, begin) && cursor_take(&rest, strlen(begin), &line);

    if (!bundle->first_label)
        bundle->first_label = g_strdup(label);
    if (is_whole) {
        body = take_until(&rest, end);
        is_whole = cursor_take(&rest, strlen(end), &line);
    }
    if (is_wanted && !(is_whole && read_block(bundle, body)))
        return config_error(error, "%s block %u is damaged or cut short", label, number);
    /* A block of the other kind may be PKCS #7 with both kinds in it. */
    if (is_other_kind && is_whole)
        read_block(bundle, body);
    note_stray_text(bundle, is_whole && (is_wanted || is_other_kind) ? rest : block);
    return true;
}

static bool read_pem(Bundle *bundle, Cursor text, GError **error)
{
    Cursor before;

    if (starts_with(text, BYTE_ORDER_MARK))
        text = (Cursor){ text.data + strlen(BYTE_ORDER_MARK), text.size - strlen(BYTE_ORDER_MARK) };
    before = take_until(&text, PEM_BEGIN);
    note_stray_text(bundle, before);
    for (unsigned number = 1; text.size > 0; number++) {
        Cursor block = text, skipped;

        cursor_take(&text, strlen(PEM_BEGIN), &skipped);
        take_until(&text, PEM_BEGIN);
        block.size -= text.size;
        if (ends_in_comment(before)) {
            take_until(&block, "\n");
            note_stray_text(bundle, block);
        } else if (!read_pem_block(bundle, block, number, error)) {
            return false;
        }
        before = block;
    }
    return true;
}

/* The first byte of a DER sequence is also the digit 0, with which a text may start. */
static bool is_der(const Secret *file)
{
    return file->size > 2 && file->data[0] == DER_TAG_SEQUENCE &&
           (file->data[1] >= 0x80 || !memmem(file->data, file->size, PEM_BEGIN, strlen(PEM_BEGIN)));
}

bool bundle_parse(Bundle *bundle, BundleKind kind, const Secret *file, GError **error)
{
    Cursor all = { file->data, file->size };

    bundle->kind = kind;
    bundle->objects = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    return is_der(file) ? read_der(bundle, all, error) : read_pem(bundle, all, error);
}

bool bundle_require_objects(const Bundle *bundle, const Secret *file, GError **error)
{
    if (bundle->objects->len > 0)
        return true;
    if (bundle->first_label)
        return config_error(error, "holds a PEM \"%s\" but no \"%s\"", bundle->first_label,
                            kinds[bundle->kind].labels[0]);
    if (file->size == 0)
        return config_error(error, "is empty");
    if (is_der(file))
        return config_error(error, "holds no %s", kinds[bundle->kind].noun);
    if (memmem(file->data, file->size, PEM_BEGIN, strlen(PEM_BEGIN)))
        return config_error(error, "has only PEM blocks that are commented out");
    return config_error(error, "is neither DER nor PEM (which must be ASCII or UTF-8)");
}

GPtrArray *bundle_certificates(const Secret *file, GError **error)
{
    g_auto(Bundle) bundle = { 0 };

    if (!bundle_parse(&bundle, BUNDLE_CERTIFICATES, file, error) ||
        !bundle_require_objects(&bundle, file, error))
        return NULL;
    return g_steal_pointer(&bundle.objects);
}
