// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads a key without leaving a copy of it in freed memory, and signs with it. */
#include "creds/private_key.h"

#include <string.h>

static bool contains(const Secret *file, const char *text)
{
    return memmem(file->data, file->size, text, strlen(text)) != NULL;
}

static const char *why_no_key(const Secret *file, int result)
{
    if (file->size == 0)
        return "is empty";
    if (result == GNUTLS_E_DECRYPTION_FAILED || contains(file, "ENCRYPTED"))
        return "the key is encrypted; store it without a passphrase (openssl pkey) in a file that only root can read";
    if (contains(file, "BEGIN OPENSSH"))
        return "this is an SSH key, not the key of a certificate";
    if (contains(file, "-----BEGIN") && !contains(file, "PRIVATE KEY"))
        return "holds no private key; is it the certificate or the public key?";
    return "not a private key in PEM or DER, of a type that this GnuTLS knows";
}

/* GnuTLS would free its copy of a PEM key's text without wiping it. */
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

Secret *private_key_read(const Secret *file, GError **error)
{
    g_autoptr(Secret) decoded = key_as_der(file);
    gnutls_datum_t data = datum_view(decoded->data, decoded->size);
    g_auto(gnutls_x509_privkey_t) key = NULL;
    g_auto(gnutls_datum_t) der = { 0 };
    Secret *pkcs8;
    int result = gnutls_x509_privkey_init(&key);

    if (result >= 0)
        result = gnutls_x509_privkey_import2(key, &data, GNUTLS_X509_FMT_DER, NULL, 0);
    if (result >= 0)
        result = gnutls_x509_privkey_export2_pkcs8(key, GNUTLS_X509_FMT_DER, NULL,
                                                   GNUTLS_PKCS_PLAIN, &der);
    if (result < 0)
        return reject_null(error, "%s", why_no_key(file, result));
    pkcs8 = der.size <= PRIVATE_KEY_MAX_BYTES
                ? secret_new(der.data, der.size)
                : reject_null(error, "the key is larger than the limit of %zu KiB",
                              PRIVATE_KEY_MAX_BYTES / KIB);
    explicit_bzero(der.data, der.size);
    return pkcs8;
}

gnutls_privkey_t private_key_import(const gnutls_datum_t *pkcs8, GError **error)
{
    g_auto(gnutls_privkey_t) key = NULL;
    int result = gnutls_privkey_init(&key);

    if (result >= 0)
        result = gnutls_privkey_import_x509_raw(key, pkcs8, GNUTLS_X509_FMT_DER, NULL, 0);
    if (!x509_check(result, CAUSE_NO_CREDENTIALS, "unusable private key", error))
        return NULL;
    return g_steal_pointer(&key);
}

Secret *private_key_sign(gnutls_privkey_t key, gnutls_sign_algorithm_t algorithm, bool is_hash,
                         const gnutls_datum_t *data, GError **error)
{
    g_auto(gnutls_datum_t) signature = { 0 };
    int result;

    /* Raw RSA is how DTLS 1.2's PKCS #1 signatures arrive, with the DigestInfo already in place. */
    if (algorithm == GNUTLS_SIGN_RSA_RAW)
        result = gnutls_privkey_sign_hash2(key, algorithm, GNUTLS_PRIVKEY_SIGN_FLAG_TLS1_RSA, data,
                                           &signature);
    else if (is_hash)
        result = gnutls_privkey_sign_hash2(key, algorithm, 0, data, &signature);
    else
        result = gnutls_privkey_sign_data2(key, algorithm, 0, data, &signature);
    if (!x509_check(result, CAUSE_NO_CREDENTIALS, "our private key cannot sign", error))
        return NULL;
    return secret_new(signature.data, signature.size);
}

/* A signature settles it for every type of key. Key IDs differ between RSA and RSA-PSS. */
bool private_key_matches(gnutls_x509_crt_t certificate, gnutls_privkey_t key)
{
    static const char text[] = "tlshd: does this key match its certificate?";
    gnutls_datum_t message = datum_view(text, sizeof(text));
    g_auto(gnutls_datum_t) signature = { 0 };
    g_auto(gnutls_pubkey_t) public = NULL;
    gnutls_digest_algorithm_t digest;
    gnutls_sign_algorithm_t algorithm;

    if (gnutls_pubkey_init(&public) < 0 || gnutls_pubkey_import_x509(public, certificate, 0) < 0 ||
        gnutls_pubkey_get_preferred_hash_algorithm(public, &digest, NULL) < 0)
        return false;
    algorithm = gnutls_pk_to_sign(
        (gnutls_pk_algorithm_t)gnutls_pubkey_get_pk_algorithm(public, NULL), digest);
    return gnutls_privkey_sign_data2(key, algorithm, 0, &message, &signature) >= 0 &&
           gnutls_pubkey_verify_data2(public, algorithm, 0, &message, &signature) >= 0;
}
