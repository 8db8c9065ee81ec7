// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes a certificate out again in DER, with each form of its signature, and hashes that. */
#include "verify/respell.h"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <string.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ECDSA_SIG, ECDSA_SIG_free)

#define DER_BIT_STRING 0x03

static void add_fingerprint(GStrvBuilder *list, Cursor der)
{
    g_autofree char *fingerprint = sha256_hex(der);

    g_strv_builder_add(list, fingerprint);
}

/* Adds the fingerprint of the certificate in @der with @signature in the place of its own. */
static bool add_with_signature(GStrvBuilder *list, Cursor der, const GByteArray *signature)
{
    g_autoptr(GByteArray) content = g_byte_array_new();
    g_autoptr(GByteArray) whole = g_byte_array_new();
    Cursor fields, signed_part, algorithm;
    const uint8_t unused_bits = 0;

    if (!der_take(&der, DER_TAG_SEQUENCE, NULL, &fields) ||
        !der_take(&fields, DER_TAG_SEQUENCE, &signed_part, NULL) ||
        !der_take(&fields, DER_TAG_SEQUENCE, &algorithm, NULL))
        return false;
    g_byte_array_append(content, signed_part.data, (unsigned)(signed_part.size + algorithm.size));
    der_append_header(content, DER_BIT_STRING, 1 + signature->len);
    g_byte_array_append(content, &unused_bits, 1);
    g_byte_array_append(content, signature->data, signature->len);
    der_append_header(whole, DER_TAG_SEQUENCE, content->len);
    g_byte_array_append(whole, content->data, content->len);
    add_fingerprint(list, (Cursor){ whole->data, whole->len });
    return true;
}

static GByteArray *negated(Cursor signature, const EVP_PKEY *key)
{
    g_autoptr(ECDSA_SIG) pair = d2i_ECDSA_SIG(NULL, &signature.data, (long)signature.size);
    g_autoptr(BIGNUM) order = NULL;
    GByteArray *other;
    BIGNUM *r, *s;
    uint8_t *end;

    if (!pair || !EVP_PKEY_get_bn_param(key, OSSL_PKEY_PARAM_EC_ORDER, &order) ||
        BN_cmp(ECDSA_SIG_get0_s(pair), order) >= 0)
        return NULL;
    r = BN_dup(ECDSA_SIG_get0_r(pair));
    s = BN_new();
    libcrypto_assert(r && s && BN_sub(s, order, ECDSA_SIG_get0_s(pair)) &&
                     ECDSA_SIG_set0(pair, r, s) && i2d_ECDSA_SIG(pair, NULL) > 0);
    other = g_byte_array_set_size(g_byte_array_new(), (unsigned)i2d_ECDSA_SIG(pair, NULL));
    end = other->data;
    i2d_ECDSA_SIG(pair, &end);
    return other;
}

static GByteArray *padded(Cursor signature, size_t size)
{
    GByteArray *other =
        g_byte_array_set_size(g_byte_array_new(), (unsigned)(size - signature.size));

    memset(other->data, 0, other->len);
    return g_byte_array_append(other, signature.data, (unsigned)signature.size);
}

char **respell_fingerprints(X509 *certificate, X509 *issuer)
{
    /* libcrypto writes all but the signed part in plain DER, however it was spelt. */
    g_autoptr(GBytes) der = certificate_der(certificate);
    g_autoptr(GStrvBuilder) list = g_strv_builder_new();
    /* An anchor that names itself as its issuer need not have signed itself. */
    const EVP_PKEY *key = issuer && issuer != certificate ? X509_get0_pubkey(issuer) : NULL;
    int type = key ? EVP_PKEY_get_base_id(key) : EVP_PKEY_NONE;
    g_autoptr(GByteArray) other = NULL;
    const ASN1_BIT_STRING *bits;
    Cursor signature;

    add_fingerprint(list, cursor_of_bytes(der));
    X509_get0_signature(&bits, NULL, certificate);
    signature = (Cursor){ ASN1_STRING_get0_data(bits), (size_t)ASN1_STRING_length(bits) };
    if (type == EVP_PKEY_EC)
        other = negated(signature, key);
    else if ((type == EVP_PKEY_RSA || type == EVP_PKEY_RSA_PSS) &&
             signature.size < (size_t)EVP_PKEY_get_size(key))
        other = padded(signature, (size_t)EVP_PKEY_get_size(key));
    else
        return g_strv_builder_end(list);
    if (!other || !add_with_signature(list, cursor_of_bytes(der), other))
        return NULL;
    return g_strv_builder_end(list);
}
