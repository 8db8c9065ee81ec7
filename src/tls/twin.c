// SPDX-License-Identifier: GPL-2.0-or-later
/* Writing a certificate out again with each other form of its signature, and hashing that. */
#include "tls/twin.h"

#include "base/cursor.h"

#include <gnutls/crypto.h>
#include <string.h>

#define DER_BIT_STRING 0x03
#define DER_SEQUENCE 0x30
#define MAX_ORDER_BYTES 66

/*
 * The holder cannot change r, and the CA drew it at random below its curve's order. So r rules out
 * the curves on which it would start with this many zero bytes: the odds are 2^-121 at most.
 */
#define NEVER_ZERO_BYTES 16

/* Of every curve on which GnuTLS verifies ECDSA: P-192, P-224, P-256, P-384 and P-521. */
static const char *const orders[] = {
    "ffffffffffffffffffffffff99def836146bc9b1b4d22831",
    "ffffffffffffffffffffffffffff16a2e0b8f03e13dd29455c5c2a3d",
    "ffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551",
    ("ffffffffffffffffffffffffffffffffffffffffffffffff"
     "c7634d81f4372ddf581a0db248b0a77aecec196accc52973"),
    ("01fffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffa"
     "51868783bf2f966b7fcc0148f709a5d03bb5c9b8899c47aebb6fb71e91386409"),
};

typedef struct {
    const gnutls_datum_t *shown;
    Cursor signed_part;
    GStrvBuilder *fingerprints;
} Twins;

static bool read_element(Cursor *der, Cursor *content)
{
    uint32_t tag, size;

    return cursor_number(der, 1, &tag) && cursor_number(der, 1, &size) &&
           (size < 0x80 || (size <= 0x84 && cursor_number(der, size - 0x80, &size))) &&
           cursor_take(der, size, content);
}

/* The bytes of tbsCertificate and signatureAlgorithm. */
static bool find_signed_part(const gnutls_datum_t *certificate, Cursor *part)
{
    Cursor der = { certificate->data, certificate->size }, rest, skipped;

    if (!read_element(&der, part))
        return false;
    rest = *part;
    for (int i = 0; i < 2; i++) {
        if (!read_element(&rest, &skipped))
            return false;
    }
    part->size -= rest.size;
    return true;
}

static void prepend_header(GByteArray *der, uint8_t tag)
{
    uint8_t header[6], *end = header + sizeof(header), *at = end;

    for (unsigned size = der->len; size > 0; size >>= 8)
        *--at = (uint8_t)size;
    if (der->len >= 0x80) {
        at[-1] = (uint8_t)(0x80 | (end - at));
        at--;
    }
    *--at = tag;
    g_byte_array_prepend(der, at, (unsigned)(end - at));
}

static void add_fingerprint(Twins *twins, const gnutls_datum_t *r, const gnutls_datum_t *s)
{
    g_autoptr(GByteArray) der = g_byte_array_new();
    g_auto(gnutls_datum_t) signature = { 0 };
    g_autofree char *fingerprint = NULL;
    const uint8_t unused_bits = 0;

    if (gnutls_encode_rs_value(&signature, r, s) < 0)
        return;
    g_byte_array_append(der, &unused_bits, 1);
    g_byte_array_append(der, signature.data, signature.size);
    prepend_header(der, DER_BIT_STRING);
    g_byte_array_prepend(der, twins->signed_part.data, (unsigned)twins->signed_part.size);
    prepend_header(der, DER_SEQUENCE);
    if (der->len == twins->shown->size && memcmp(der->data, twins->shown->data, der->len) == 0)
        return;
    fingerprint = g_compute_checksum_for_data(G_CHECKSUM_SHA256, der->data, der->len);
    g_strv_builder_add(twins->fingerprints, fingerprint);
}

static gnutls_datum_t without_zeroes(gnutls_datum_t number)
{
    while (number.size > 1 && number.data[0] == 0)
        number = datum_view(number.data + 1, number.size - 1);
    return number;
}

/* Puts @order - @s in @out, as long as @order. False if that is negative. */
static bool subtract(const char *order, gnutls_datum_t s, uint8_t *out)
{
    int borrow = 0;

    for (size_t i = strlen(order) / 2; i-- > 0;) {
        int byte = g_ascii_xdigit_value(order[2 * i]) << 4 | g_ascii_xdigit_value(order[2 * i + 1]);

        byte -= borrow + (s.size ? s.data[--s.size] : 0);
        borrow = byte < 0;
        out[i] = (uint8_t)byte;
    }
    return !borrow && s.size == 0;
}

static void add_twins(Twins *twins, gnutls_datum_t r, gnutls_datum_t s)
{
    /* GnuTLS also takes a signature in BER, so even the same numbers can be spelled otherwise. */
    add_fingerprint(twins, &r, &s);
    for (size_t i = 0; i < G_N_ELEMENTS(orders); i++) {
        size_t size = strlen(orders[i]) / 2;
        uint8_t bytes[MAX_ORDER_BYTES] = { 0 };

        if (size < r.size + NEVER_ZERO_BYTES && subtract(orders[i], s, bytes)) {
            gnutls_datum_t other = without_zeroes(datum_view(bytes, size));

            add_fingerprint(twins, &r, &other);
        }
    }
}

char **twin_fingerprints(gnutls_x509_crt_t certificate, const gnutls_datum_t *der)
{
    int algorithm = gnutls_x509_crt_get_signature_algorithm(certificate);
    g_autoptr(GStrvBuilder) list = g_strv_builder_new();
    g_autofree char *signature = g_malloc(der->size);
    g_auto(gnutls_datum_t) r = { 0 };
    g_auto(gnutls_datum_t) s = { 0 };
    size_t size = der->size;
    Twins twins = { .shown = der, .fingerprints = list };

    if (algorithm > 0 &&
        gnutls_sign_get_pk_algorithm((gnutls_sign_algorithm_t)algorithm) == GNUTLS_PK_ECDSA &&
        find_signed_part(der, &twins.signed_part) &&
        gnutls_x509_crt_get_signature(certificate, signature, &size) >= 0 &&
        gnutls_decode_rs_value(&(gnutls_datum_t){ (uint8_t *)signature, (unsigned)size }, &r, &s) >=
            0)
        add_twins(&twins, without_zeroes(r), without_zeroes(s));
    return g_strv_builder_end(list);
}
