// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads a key without leaving a copy of it in freed memory, and signs with it. */
#include "creds/private_key.h"

#include <openssl/core_names.h>
#include <openssl/rsa.h>
#include <string.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PKCS8_PRIV_KEY_INFO, PKCS8_PRIV_KEY_INFO_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509_SIG, X509_SIG_free)

static bool contains(const Secret *file, const char *text)
{
    return memmem(file->data, file->size, text, strlen(text)) != NULL;
}

static const char *why_no_key(const Secret *file, const Secret *der)
{
    const uint8_t *start = der->data;
    g_autoptr(X509_SIG) encrypted = d2i_X509_SIG(NULL, &start, (long)der->size);

    if (file->size == 0)
        return "is empty";
    if (encrypted || contains(file, "ENCRYPTED"))
        return "the key is encrypted; store it without a passphrase (openssl pkey) in a file that only root can read";
    if (contains(file, "BEGIN OPENSSH"))
        return "this is an SSH key, not the key of a certificate";
    if (contains(file, "-----BEGIN") && !contains(file, "PRIVATE KEY"))
        return "holds no private key; is it the certificate or the public key?";
    return "not a private key in PEM or DER, of a type that this OpenSSL knows";
}

/* Unlike libcrypto's reader, this takes PEM that has been indented or follows a byte order mark. */
static Secret *key_as_der(const Secret *file)
{
    static const char label_end[] = "PRIVATE KEY-----";
    const char *text = memmem(file->data, file->size, label_end, strlen(label_end));
    Secret *der = secret_copy(file);
    unsigned leftover = 0;
    int state = 0;

    if (text) {
        text += strlen(label_end);
        der->size = g_base64_decode_step(text, strcspn(text, "-"), der->data, &state, &leftover);
    }
    return der;
}

/* GnuTLS compares this key with a certificate, and needs the curve by its name. */
static void use_plain_form(EVP_PKEY *key)
{
    if (!EVP_PKEY_is_a(key, "EC"))
        return;
    EVP_PKEY_set_utf8_string_param(key, OSSL_PKEY_PARAM_EC_ENCODING, OSSL_PKEY_EC_ENCODING_GROUP);
    EVP_PKEY_set_utf8_string_param(key, OSSL_PKEY_PARAM_EC_POINT_CONVERSION_FORMAT,
                                   OSSL_PKEY_EC_POINT_CONVERSION_FORMAT_UNCOMPRESSED);
    EVP_PKEY_set_int_param(key, OSSL_PKEY_PARAM_EC_INCLUDE_PUBLIC, true);
}

static Secret *to_pkcs8(const EVP_PKEY *key, GError **error)
{
    g_autoptr(PKCS8_PRIV_KEY_INFO) info = EVP_PKEY2PKCS8(key);
    int size = info ? i2d_PKCS8_PRIV_KEY_INFO(info, NULL) : 0;
    Secret *pkcs8;
    uint8_t *end;

    if (size <= 0)
        return config_error_null(error, "unusable private key: %s", libcrypto_reason());
    if ((size_t)size > PRIVATE_KEY_MAX_BYTES)
        return config_error_null(error, "the key is larger than the limit of %zu KiB",
                                 PRIVATE_KEY_MAX_BYTES / KIB);
    pkcs8 = secret_new(NULL, (size_t)size);
    end = pkcs8->data;
    libcrypto_assert(i2d_PKCS8_PRIV_KEY_INFO(info, &end) == size);
    return pkcs8;
}

Secret *private_key_read(const Secret *file, GError **error)
{
    g_autoptr(Secret) der = key_as_der(file);
    g_autoptr(EVP_PKEY) key = private_key_import(der->data, der->size, NULL);

    if (!key)
        return config_error_null(error, "%s", why_no_key(file, der));
    use_plain_form(key);
    return to_pkcs8(key, error);
}

EVP_PKEY *private_key_import(const void *pkcs8, size_t size, GError **error)
{
    const uint8_t *start = pkcs8;
    EVP_PKEY *key = d2i_AutoPrivateKey(NULL, &start, (long)size);

    if (key)
        return key;
    return config_error_null(error, "unusable private key: %s", libcrypto_reason());
}

/* Returns NULL for an algorithm that signs the message itself, as EdDSA does. */
static const EVP_MD *hash_of(gnutls_sign_algorithm_t algorithm)
{
    gnutls_pk_algorithm_t type = gnutls_sign_get_pk_algorithm(algorithm);
    const char *name = gnutls_digest_get_name(gnutls_sign_get_hash_algorithm(algorithm));

    if (type != GNUTLS_PK_RSA && type != GNUTLS_PK_RSA_PSS && type != GNUTLS_PK_ECDSA)
        return NULL;
    return name ? EVP_get_digestbyname(name) : NULL;
}

/* TLS wants a salt as long as the hash (RFC 8446, section 4.2.3). */
static bool set_padding(EVP_PKEY_CTX *context, gnutls_sign_algorithm_t algorithm)
{
    return gnutls_sign_get_pk_algorithm(algorithm) != GNUTLS_PK_RSA_PSS ||
           (EVP_PKEY_CTX_set_rsa_padding(context, RSA_PKCS1_PSS_PADDING) == 1 &&
            EVP_PKEY_CTX_set_rsa_pss_saltlen(context, RSA_PSS_SALTLEN_DIGEST) == 1);
}

/* Raw RSA is how DTLS 1.2's PKCS #1 signatures arrive, with the DigestInfo already in place. */
static bool sign_hash(EVP_PKEY *key, gnutls_sign_algorithm_t algorithm, const gnutls_datum_t *hash,
                      Secret *signature)
{
    g_autoptr(EVP_PKEY_CTX) context = EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL);

    return context && EVP_PKEY_sign_init(context) == 1 &&
           (algorithm == GNUTLS_SIGN_RSA_RAW ||
            (hash_of(algorithm) &&
             EVP_PKEY_CTX_set_signature_md(context, hash_of(algorithm)) == 1)) &&
           set_padding(context, algorithm) &&
           EVP_PKEY_sign(context, signature->data, &signature->size, hash->data, hash->size) == 1;
}

static bool sign_message(EVP_PKEY *key, gnutls_sign_algorithm_t algorithm,
                         const gnutls_datum_t *message, Secret *signature)
{
    g_autoptr(EVP_MD_CTX) context = EVP_MD_CTX_new();
    EVP_PKEY_CTX *settings;

    return context && EVP_DigestSignInit(context, &settings, hash_of(algorithm), NULL, key) == 1 &&
           set_padding(settings, algorithm) &&
           EVP_DigestSign(context, signature->data, &signature->size, message->data,
                          message->size) == 1;
}

Secret *private_key_sign(EVP_PKEY *key, gnutls_sign_algorithm_t algorithm, bool is_hash,
                         const gnutls_datum_t *data, GError **error)
{
    g_autoptr(Secret) signature = secret_new(NULL, (size_t)MAX(EVP_PKEY_get_size(key), 0));

    if (!(is_hash ? sign_hash : sign_message)(key, algorithm, data, signature))
        return config_error_null(error, "our private key cannot sign: %s", libcrypto_reason());
    return g_steal_pointer(&signature);
}
