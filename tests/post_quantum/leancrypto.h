// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A stand-in for the few functions of leancrypto that GnuTLS calls, on OpenSSL 3.5's libcrypto. No
 * packaged GnuTLS has ML-KEM or ML-DSA, and this gives the tests one that does. tlshd signs with
 * libcrypto itself, so the functions for private ML-DSA keys always fail.
 */
#pragma once

/* GnuTLS and libtasn1 define two of OpenSSL's names as macros. */
#pragma push_macro("ASN1_NULL")
#pragma push_macro("ASN1_TYPE")
#undef ASN1_NULL
#undef ASN1_TYPE
#include <openssl/evp.h>
#pragma pop_macro("ASN1_NULL")
#pragma pop_macro("ASN1_TYPE")

#include <stdint.h>
#include <string.h>

#define LC_KYBER_768_ENABLED
#define LC_KYBER_1024_ENABLED
#define LC_DILITHIUM_44_ENABLED
#define LC_DILITHIUM_65_ENABLED
#define LC_DILITHIUM_87_ENABLED

#define lc_init(flags) ((void)0)
#define lc_seeded_rng NULL

/* GnuTLS offers its generator, and libcrypto uses its own. */
#define lc_rng_set_seeded(context) 0
struct lc_rng {
    void *generate, *seed, *zero;
};
struct lc_rng_ctx {
    const struct lc_rng *rng;
    void *rng_state;
};

enum lc_kyber_type {
    LC_KYBER_UNKNOWN,
    LC_KYBER_768,
    LC_KYBER_1024
};
enum lc_dilithium_type {
    LC_DILITHIUM_UNKNOWN,
    LC_DILITHIUM_44,
    LC_DILITHIUM_65,
    LC_DILITHIUM_87
};

static const char *const kyber_names[] = { "", "ML-KEM-768", "ML-KEM-1024" };
static const char *const dilithium_names[] = { "", "ML-DSA-44", "ML-DSA-65", "ML-DSA-87" };

/* Every object is its bytes. Their number tells its type, by the sizes in FIPS 203 and 204. */
#define OBJECT(name, first, second, third)                                                         \
    struct name {                                                                                  \
        size_t size;                                                                               \
        uint8_t bytes[5000];                                                                       \
    };                                                                                             \
    static inline int name##_load(struct name *object, const uint8_t *bytes, size_t size)          \
    {                                                                                              \
        if (size > sizeof(object->bytes))                                                          \
            return -1;                                                                             \
        memcpy(object->bytes, bytes, size);                                                        \
        object->size = size;                                                                       \
        return 0;                                                                                  \
    }                                                                                              \
    static inline int name##_ptr(uint8_t **bytes, size_t *size, struct name *object)               \
    {                                                                                              \
        *bytes = object->bytes;                                                                    \
        *size = object->size;                                                                      \
        return 0;                                                                                  \
    }                                                                                              \
    static inline unsigned name##_type(const struct name *object)                                  \
    {                                                                                              \
        return object->size == (first)    ? 1                                                      \
               : object->size == (second) ? 2                                                      \
               : object->size == (third)  ? 3                                                      \
                                          : 0;                                                      \
    }

OBJECT(lc_kyber_pk, 1184, 1568, SIZE_MAX)
OBJECT(lc_kyber_sk, 2400, 3168, SIZE_MAX)
OBJECT(lc_kyber_ct, 1088, 1568, SIZE_MAX)
OBJECT(lc_kyber_ss, 32, SIZE_MAX, SIZE_MAX)
OBJECT(lc_dilithium_pk, 1312, 1952, 2592)
OBJECT(lc_dilithium_sk, 2560, 4032, 4896)
OBJECT(lc_dilithium_sig, 2420, 3309, 4627)

#define lc_dilithium_sign(...) (-1)
#define lc_dilithium_keypair_from_seed(...) (-1)

static inline int lc_kyber_keypair(struct lc_kyber_pk *pk, struct lc_kyber_sk *sk, void *rng,
                                   enum lc_kyber_type type)
{
    EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, kyber_names[type]);
    int ok;

    pk->size = sizeof(pk->bytes);
    sk->size = sizeof(sk->bytes);
    ok = key && EVP_PKEY_get_raw_public_key(key, pk->bytes, &pk->size) == 1 &&
         EVP_PKEY_get_raw_private_key(key, sk->bytes, &sk->size) == 1;
    EVP_PKEY_free(key);
    return ok ? 0 : -1;
}

/* Takes @key. */
static inline EVP_PKEY_CTX *context_of(EVP_PKEY *key)
{
    EVP_PKEY_CTX *context = key ? EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL) : NULL;

    EVP_PKEY_free(key);
    return context;
}

static inline int lc_kyber_enc(struct lc_kyber_ct *ct, struct lc_kyber_ss *ss,
                               const struct lc_kyber_pk *pk)
{
    EVP_PKEY_CTX *context = context_of(EVP_PKEY_new_raw_public_key_ex(
        NULL, kyber_names[lc_kyber_pk_type(pk)], NULL, pk->bytes, pk->size));
    int ok;

    ct->size = sizeof(ct->bytes);
    ss->size = sizeof(ss->bytes);
    ok = context && EVP_PKEY_encapsulate_init(context, NULL) == 1 &&
         EVP_PKEY_encapsulate(context, ct->bytes, &ct->size, ss->bytes, &ss->size) == 1;
    EVP_PKEY_CTX_free(context);
    return ok ? 0 : -1;
}

static inline int lc_kyber_dec(struct lc_kyber_ss *ss, const struct lc_kyber_ct *ct,
                               const struct lc_kyber_sk *sk)
{
    EVP_PKEY_CTX *context = context_of(EVP_PKEY_new_raw_private_key_ex(
        NULL, kyber_names[lc_kyber_sk_type(sk)], NULL, sk->bytes, sk->size));
    int ok;

    ss->size = sizeof(ss->bytes);
    ok = context && EVP_PKEY_decapsulate_init(context, NULL) == 1 &&
         EVP_PKEY_decapsulate(context, ss->bytes, &ss->size, ct->bytes, ct->size) == 1;
    EVP_PKEY_CTX_free(context);
    return ok ? 0 : -1;
}

static inline int lc_dilithium_verify(const struct lc_dilithium_sig *signature,
                                      const uint8_t *message, size_t size,
                                      const struct lc_dilithium_pk *pk)
{
    EVP_PKEY *key = EVP_PKEY_new_raw_public_key_ex(NULL, dilithium_names[lc_dilithium_pk_type(pk)],
                                                   NULL, pk->bytes, pk->size);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    int ok = key && context && EVP_DigestVerifyInit(context, NULL, NULL, NULL, key) == 1 &&
             EVP_DigestVerify(context, signature->bytes, signature->size, message, size) == 1;

    EVP_MD_CTX_free(context);
    EVP_PKEY_free(key);
    return ok ? 0 : -1;
}
