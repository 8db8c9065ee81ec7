// SPDX-License-Identifier: GPL-2.0-or-later
/* However its holder rewrites what the CA did not sign, a denied certificate stays denied. */
#include "../fail.h"
#include "judging.h"

#include <gnutls/crypto.h>

/* Replaces the number @s, which may be shorter, with @order - @s. */
static void negate(gnutls_datum_t *s, const char *order)
{
    gnutls_datum_t hex = datum_view(order, strlen(order)), result;
    int borrow = 0;

    SUCCEEDS(gnutls_hex_decode2(&hex, &result));
    for (size_t i = result.size, j = s->size; i-- > 0;) {
        int byte = result.data[i] - (j ? s->data[--j] : 0) - borrow;

        borrow = byte < 0;
        result.data[i] = (uint8_t)byte;
    }
    while (result.data[0] == 0)
        memmove(result.data, result.data + 1, --result.size);
    datum_clear(s);
    *s = result;
}

/* @issued with n - s in the place of s, where n is @order. */
static Peer *twin_of(const Issued *issued, const char *order)
{
    g_autoptr(GByteArray) twin = g_byte_array_new();
    g_auto(gnutls_datum_t) der = { 0 };
    g_auto(gnutls_datum_t) r = { 0 };
    g_auto(gnutls_datum_t) s = { 0 };
    g_auto(gnutls_datum_t) flipped = { 0 };
    uint8_t signature[160];
    size_t size = sizeof(signature);

    SUCCEEDS(gnutls_x509_crt_export2(issued->certificate, GNUTLS_X509_FMT_DER, &der));
    SUCCEEDS(gnutls_x509_crt_get_signature(issued->certificate, (char *)signature, &size));
    SUCCEEDS(gnutls_decode_rs_value(&(gnutls_datum_t){ signature, (unsigned)size }, &r, &s));
    negate(&s, order);
    SUCCEEDS(gnutls_encode_rs_value(&flipped, &r, &s));

    /* The bit string ends the certificate, and has its length just before a zero byte. */
    g_byte_array_append(twin, der.data, der.size - (unsigned)size);
    twin->data[twin->len - 2] = (uint8_t)(flipped.size + 1);
    g_byte_array_append(twin, flipped.data, flipped.size);
    g_assert_cmpuint(twin->data[1], ==, 0x82);
    twin->data[2] = (uint8_t)((twin->len - 4) >> 8);
    twin->data[3] = (uint8_t)(twin->len - 4);
    return peer_parse(&(gnutls_datum_t){ twin->data, twin->len }, 1, NULL);
}

typedef struct {
    gnutls_ecc_curve_t curve;
    const char *order;
} Curve;

static const Curve curves[] = {
    { GNUTLS_ECC_CURVE_SECP192R1, "ffffffffffffffffffffffff99def836146bc9b1b4d22831" },
    { GNUTLS_ECC_CURVE_SECP224R1, "ffffffffffffffffffffffffffff16a2e0b8f03e13dd29455c5c2a3d" },
    { GNUTLS_ECC_CURVE_SECP256R1,
      "ffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551" },
    { GNUTLS_ECC_CURVE_SECP384R1, "ffffffffffffffffffffffffffffffffffffffffffffffff"
                                  "c7634d81f4372ddf581a0db248b0a77aecec196accc52973" },
    { GNUTLS_ECC_CURVE_SECP521R1,
      "01fffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffa"
      "51868783bf2f966b7fcc0148f709a5d03bb5c9b8899c47aebb6fb71e91386409" },
};

static void expect_twin_denied(const Curve *curve)
{
    Issued *issuer = site_issue((Wish){ "CN=Curve CA", .ca = true, .curve = curve->curve });
    Issued *original = site_issue((Wish){ "CN=stolen,O=Site", issuer, .dns = "stolen.test" });
    g_autoptr(Peer) twin = twin_of(original, curve->order);
    g_autofree char *deny = fingerprint_rule("deny", original);
    g_autofree char *allow = fingerprint_rule("allow", original);

    g_assert_nonnull(twin);
    site_save("ca", issuer, NULL);
    expect_evidence("", &(Evidence){ .peer = twin }, "");
    expect_evidence(allow, &(Evidence){ .peer = twin }, "rules banned");
    expect_evidence(deny, &(Evidence){ .peer = twin }, "rules banned");
}

/* A CA may be on any curve that this GnuTLS has, so a new one fails here until it is covered. */
static void test_second_fingerprint_of_ecdsa(void)
{
    for (const gnutls_ecc_curve_t *known = gnutls_ecc_curve_list(); *known; known++) {
        size_t i = 0;

        if (gnutls_ecc_curve_get_pk(*known) != GNUTLS_PK_ECDSA)
            continue;
        while (i < G_N_ELEMENTS(curves) && curves[i].curve != *known)
            i++;
        g_test_message("%s", gnutls_ecc_curve_get_name(*known));
        g_assert_cmpuint(i, <, G_N_ELEMENTS(curves));
        expect_twin_denied(&curves[i]);
    }
}

/* A certificate, taken apart, and how to put it together again. */
typedef struct {
    Cursor signed_part, oid, parameters, signature;
    unsigned padding[4]; /* of the lengths of: the whole, the algorithm, its OID, the bits */
    unsigned zeroes_before, zeroes_after; /* around the signature */
} Spelling;

/* Returns the content of the next element. */
static Cursor next_element(Cursor *der, Cursor *whole)
{
    Cursor start = *der, content = { 0 };
    uint32_t tag = 0, size = 0;

    g_assert_true(cursor_number(der, 1, &tag) && cursor_number(der, 1, &size));
    g_assert_true(size < 0x80 || cursor_number(der, size - 0x80, &size));
    g_assert_true(cursor_take(der, size, &content));
    if (whole)
        *whole = (Cursor){ start.data, start.size - der->size };
    return content;
}

static Spelling take_apart(const gnutls_datum_t *der)
{
    Cursor fields = next_element(&(Cursor){ der->data, der->size }, NULL), unused_bits;
    Spelling spelling = { 0 };

    next_element(&fields, &spelling.signed_part);
    spelling.parameters = next_element(&fields, NULL);
    spelling.oid = next_element(&spelling.parameters, NULL);
    spelling.signature = next_element(&fields, NULL);
    g_assert_true(cursor_take(&spelling.signature, 1, &unused_bits));
    return spelling;
}

static void append(GByteArray *der, Cursor bytes)
{
    g_byte_array_append(der, bytes.data, (unsigned)bytes.size);
}

static void append_zeroes(GByteArray *der, unsigned count)
{
    while (count-- > 0)
        g_byte_array_append(der, (const uint8_t *)"", 1);
}

/* Makes an element of all that follows @start. */
static void wrap(GByteArray *der, unsigned start, uint8_t tag, unsigned padding)
{
    unsigned size = der->len - start;
    unsigned width = padding + (size > 0xff ? 2 : size > 0x7f || padding ? 1 : 0);
    uint8_t header[16] = { tag, (uint8_t)(width ? 0x80 + width : size) };

    for (unsigned i = 0; i < MIN(width, 2); i++)
        header[1 + width - i] = (uint8_t)(size >> 8 * i);
    g_array_insert_vals((GArray *)der, start, header, 2 + width);
}

static GByteArray *put_together(const Spelling *spelling)
{
    GByteArray *der = g_byte_array_new();
    unsigned start = (unsigned)spelling->signed_part.size;

    append(der, spelling->signed_part);
    append(der, spelling->oid);
    wrap(der, start, 0x06, spelling->padding[2]);
    append(der, spelling->parameters);
    wrap(der, start, 0x30, spelling->padding[1]);
    start = der->len;
    append_zeroes(der, 1 + spelling->zeroes_before);
    append(der, spelling->signature);
    append_zeroes(der, spelling->zeroes_after);
    wrap(der, start, 0x03, spelling->padding[3]);
    wrap(der, 0, 0x30, spelling->padding[0]);
    return der;
}

static void add_spellings(GPtrArray *forms, const Spelling *issued)
{
    Spelling other = *issued;

    other.parameters = issued->parameters.size ? (Cursor){ 0 } : (Cursor){ (uint8_t *)"\5", 2 };
    g_ptr_array_add(forms, put_together(&other));
    for (unsigned count = 1; count <= 4; count += 3) {
        for (size_t i = 0; i < G_N_ELEMENTS(other.padding); i++) {
            other = *issued;
            other.padding[i] = count;
            g_ptr_array_add(forms, put_together(&other));
        }
        other = *issued;
        other.zeroes_before = count;
        g_ptr_array_add(forms, put_together(&other));
        other = *issued;
        other.zeroes_after = count;
        g_ptr_array_add(forms, put_together(&other));
    }
}

/* The two ends of each unsigned byte, in case a library overlooks one, as Nettle does in Ed448. */
static void add_flipped_bits(GPtrArray *forms, const Spelling *issued, const gnutls_datum_t *der)
{
    size_t signed_from = (size_t)(issued->signed_part.data - der->data);

    for (size_t i = 0; i < der->size; i++) {
        if (i == signed_from)
            i += issued->signed_part.size;
        for (unsigned bit = 0; bit < 8; bit += 7) {
            GByteArray *form = put_together(issued);

            form->data[i] ^= 1 << bit;
            g_ptr_array_add(forms, form);
        }
    }
}

static bool is_accepted(const Snapshot *snapshot, const GByteArray *der)
{
    g_autoptr(Peer) peer = peer_parse(&(gnutls_datum_t){ der->data, der->len }, 1, NULL);
    const HandshakeParams params = { .role = ROLE_SERVER, .mode = MODE_X509 };
    g_autoptr(Verdict) verdict = NULL;

    if (peer)
        verdict = judge_peer(snapshot, &params, &(Evidence){ .peer = peer });
    return verdict && !verdict_error(verdict);
}

static void test_respelling(const void *wish)
{
    Issued *issuer = site_issue(*(const Wish *)wish);
    Issued *stolen = site_issue((Wish){ "CN=stolen", .issuer = issuer });
    g_autofree char *deny_it = fingerprint_rule("deny", stolen);
    g_autofree char *deny_another =
        fingerprint_rule("deny", site_issue((Wish){ "CN=other", .issuer = issuer }));
    g_autoptr(GPtrArray) forms = g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref);
    g_autoptr(Snapshot) denying = NULL;
    g_autoptr(Snapshot) control = NULL;
    g_auto(gnutls_datum_t) der = { 0 };
    Spelling issued;

    site_save("ca", issuer, NULL);
    denying = load(deny_it);
    control = load(deny_another);
    SUCCEEDS(gnutls_x509_crt_export2(stolen->certificate, GNUTLS_X509_FMT_DER, &der));
    issued = take_apart(&der);
    g_ptr_array_add(forms, put_together(&issued));
    g_assert_true(is_accepted(control, forms->pdata[0]));

    add_spellings(forms, &issued);
    add_flipped_bits(forms, &issued, &der);
    for (unsigned i = 0; i < forms->len; i++) {
        if (is_accepted(denying, forms->pdata[i]))
            test_fail("form %u of %u got past the rule", i, forms->len);
    }
}

int main(int argc, char **argv)
{
    static const Wish issuers[] = {
        { "CN=rsa", .ca = true, .algorithm = GNUTLS_PK_RSA },
        { "CN=rsa-pss", .ca = true, .algorithm = GNUTLS_PK_RSA_PSS },
        { "CN=dsa", .ca = true, .algorithm = GNUTLS_PK_DSA },
        { "CN=ecdsa", .ca = true, .algorithm = GNUTLS_PK_ECDSA },
        { "CN=ed25519", .ca = true, .algorithm = GNUTLS_PK_EDDSA_ED25519,
          .curve = GNUTLS_ECC_CURVE_ED25519 },
        { "CN=ed448", .ca = true, .algorithm = GNUTLS_PK_EDDSA_ED448,
          .curve = GNUTLS_ECC_CURVE_ED448 },
    };
    int status;

    g_test_init(&argc, &argv, NULL);
    site_enter();
    g_test_add_func("/respell/second-fingerprint-of-ecdsa", test_second_fingerprint_of_ecdsa);
    for (size_t i = 0; i < G_N_ELEMENTS(issuers); i++) {
        g_autofree char *path = g_strconcat("/respell/respelling/", issuers[i].subject + 3, NULL);

        g_test_add_data_func(path, &issuers[i], test_respelling);
    }
    status = g_test_run();
    site_leave();
    return status;
}
