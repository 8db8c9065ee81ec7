// SPDX-License-Identifier: GPL-2.0-or-later
/* Writing a certificate out again in DER, with each form of its signature, and hashing that. */
#include "tls/twin.h"

#include "base/cursor.h"

#include <gnutls/crypto.h>
#include <string.h>

#define DER_INTEGER 0x02
#define DER_BIT_STRING 0x03
#define DER_VERSION 0xa0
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
    Cursor signed_part; /* tbsCertificate */
    Cursor algorithm;   /* the copy of signatureAlgorithm inside it */
    GStrvBuilder *fingerprints;
} Twins;

/* Takes an element with this @tag from @der, or nothing. @whole includes its header. */
static bool read_element(Cursor *der, uint8_t tag, Cursor *whole, Cursor *content)
{
    Cursor rest = *der;
    uint32_t found, size;

    return cursor_number(&rest, 1, &found) && found == tag && cursor_number(&rest, 1, &size) &&
           (size < 0x80 ||
            (size > 0x80 && size <= 0x84 && cursor_number(&rest, size - 0x80, &size))) &&
           cursor_take(&rest, size, content) && cursor_take(der, der->size - rest.size, whole);
}

static bool find_signed_part(Twins *twins)
{
    Cursor der = { twins->shown->data, twins->shown->size }, certificate, fields, skipped;

    if (!read_element(&der, DER_SEQUENCE, &skipped, &certificate) ||
        !read_element(&certificate, DER_SEQUENCE, &twins->signed_part, &fields))
        return false;
    (void)read_element(&fields, DER_VERSION, &skipped, &skipped); /* version 1 has none */
    return read_element(&fields, DER_INTEGER, &skipped, &skipped) &&
           read_element(&fields, DER_SEQUENCE, &twins->algorithm, &skipped);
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

static void add_fingerprint(Twins *twins, const gnutls_datum_t *signature)
{
    g_autoptr(GByteArray) der = g_byte_array_sized_new(twins->shown->size);
    g_autofree char *fingerprint = NULL;
    const uint8_t unused_bits = 0;

    g_byte_array_append(der, &unused_bits, 1);
    g_byte_array_append(der, signature->data, signature->size);
    prepend_header(der, DER_BIT_STRING);
    g_byte_array_prepend(der, twins->algorithm.data, (unsigned)twins->algorithm.size);
    g_byte_array_prepend(der, twins->signed_part.data, (unsigned)twins->signed_part.size);
    prepend_header(der, DER_SEQUENCE);
    if (der->len == twins->shown->size && memcmp(der->data, twins->shown->data, der->len) == 0)
        return;
    fingerprint = g_compute_checksum_for_data(G_CHECKSUM_SHA256, der->data, der->len);
    g_strv_builder_add(twins->fingerprints, fingerprint);
}

static bool add_pair(Twins *twins, gnutls_datum_t r, gnutls_datum_t s)
{
    g_auto(gnutls_datum_t) signature = { 0 };

    if (gnutls_encode_rs_value(&signature, &r, &s) < 0)
        return false;
    add_fingerprint(twins, &signature);
    return true;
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

static bool add_negated(Twins *twins, gnutls_datum_t r, gnutls_datum_t s)
{
    for (size_t i = 0; i < G_N_ELEMENTS(orders); i++) {
        size_t size = strlen(orders[i]) / 2;
        uint8_t bytes[MAX_ORDER_BYTES] = { 0 };

        if (size < r.size + NEVER_ZERO_BYTES && subtract(orders[i], s, bytes) &&
            !add_pair(twins, r, without_zeroes(datum_view(bytes, size))))
            return false;
    }
    return true;
}

static bool add_twins(Twins *twins, gnutls_pk_algorithm_t algorithm, gnutls_datum_t signature)
{
    g_auto(gnutls_datum_t) r = { 0 };
    g_auto(gnutls_datum_t) s = { 0 };

    /* Its last byte is always zero, and Nettle does not look. */
    if (algorithm == GNUTLS_PK_EDDSA_ED448 && signature.size > 0)
        signature.data[signature.size - 1] = 0;
    if (algorithm != GNUTLS_PK_ECDSA && algorithm != GNUTLS_PK_DSA) {
        add_fingerprint(twins, &signature);
        return true;
    }
    return gnutls_decode_rs_value(&signature, &r, &s) >= 0 &&
           add_pair(twins, without_zeroes(r), without_zeroes(s)) &&
           (algorithm == GNUTLS_PK_DSA || add_negated(twins, without_zeroes(r), without_zeroes(s)));
}

char **twin_fingerprints(gnutls_x509_crt_t certificate, const gnutls_datum_t *der)
{
    int algorithm = gnutls_x509_crt_get_signature_algorithm(certificate);
    g_autoptr(GStrvBuilder) list = g_strv_builder_new();
    g_autofree char *signature = g_malloc(der->size);
    size_t size = der->size;
    Twins twins = { .shown = der, .fingerprints = list };

    /* Such a signature is never verified: this is a trust anchor, or no part of the path. */
    if (algorithm <= GNUTLS_SIGN_UNKNOWN)
        return g_strv_builder_end(list);
    if (!find_signed_part(&twins) ||
        gnutls_x509_crt_get_signature(certificate, signature, &size) < 0 ||
        !add_twins(&twins, gnutls_sign_get_pk_algorithm((gnutls_sign_algorithm_t)algorithm),
                   datum_view(signature, size)))
        return NULL;
    return g_strv_builder_end(list);
}
