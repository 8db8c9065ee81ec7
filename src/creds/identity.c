// SPDX-License-Identifier: GPL-2.0-or-later
#include "creds/identity.h"

#include "base/text.h"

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

Secret *identity_read_key(const Secret *file, GError **error)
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

gnutls_privkey_t identity_import_key(const gnutls_datum_t *pkcs8, GError **error)
{
    g_auto(gnutls_privkey_t) key = NULL;
    int result = gnutls_privkey_init(&key);

    if (result >= 0)
        result = gnutls_privkey_import_x509_raw(key, pkcs8, GNUTLS_X509_FMT_DER, NULL, 0);
    if (!x509_check(result, CAUSE_NO_CREDENTIALS, "unusable private key", error))
        return NULL;
    return g_steal_pointer(&key);
}

Secret *identity_sign(gnutls_privkey_t key, gnutls_sign_algorithm_t algorithm, bool is_hash,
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

static GPtrArray *parse_certificates(const GPtrArray *ders, GError **error)
{
    g_autoptr(GPtrArray) certificates = x509_list_new();
    size_t total = 0;

    for (unsigned i = 0; i < ders->len; i++) {
        gnutls_datum_t der = datum_of_bytes(ders->pdata[i]);
        gnutls_x509_crt_t certificate;

        total += der.size;
        if (i == CHAIN_MAX_CERTIFICATES || total > CHAIN_MAX_BYTES)
            return reject_null(error, "the chain is over the limit of %d certificates or %zu KiB",
                               CHAIN_MAX_CERTIFICATES, CHAIN_MAX_BYTES / KIB);
        certificate = x509_parse(&der, CAUSE_NO_CREDENTIALS, error);
        if (!certificate) {
            g_prefix_error(error, "entry %u of %u: ", i + 1, ders->len);
            return NULL;
        }
        g_ptr_array_add(certificates, certificate);
    }
    return g_steal_pointer(&certificates);
}

GPtrArray *identity_read_certificates(const Secret *file, GError **error)
{
    g_autoptr(GPtrArray) ders = x509_split_certificates(file, error);

    return ders ? parse_certificates(ders, error) : NULL;
}

GVariant *identity_chain_of_bytes(const void *data, size_t size)
{
    g_autoptr(GBytes) bytes = g_bytes_new(data, size);

    return g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(CHAIN_TYPE), bytes, false));
}

GPtrArray *identity_parse_chain(GVariant *chain, GError **error)
{
    g_autoptr(GPtrArray) ders = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);

    for (size_t i = 0; i < MIN(g_variant_n_children(chain), CHAIN_MAX_CERTIFICATES + 1); i++) {
        g_autoptr(GVariant) der = g_variant_get_child_value(chain, i);

        g_ptr_array_add(ders, g_variant_get_data_as_bytes(der));
    }
    if (ders->len == 0)
        return reject_null(error, "the chain is empty");
    return parse_certificates(ders, error);
}

/* A signature settles it for every type of key. Key IDs differ between RSA and RSA-PSS. */
bool identity_key_matches(gnutls_x509_crt_t certificate, gnutls_privkey_t key)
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

static void swap(GPtrArray *list, unsigned a, unsigned b)
{
    void *item = list->pdata[a];

    list->pdata[a] = list->pdata[b];
    list->pdata[b] = item;
}

static bool move_leaf_first(GPtrArray *certificates, gnutls_privkey_t key, GError **error)
{
    g_autofree char *subject = NULL;

    for (unsigned i = 0; i < certificates->len; i++) {
        if (identity_key_matches(certificates->pdata[i], key)) {
            swap(certificates, 0, i);
            return true;
        }
    }
    subject = x509_subject(certificates->pdata[0]);
    return reject(error, "the key does not match the certificate \"%s\"", subject);
}

static void order_issuers(GPtrArray *certificates)
{
    for (unsigned next = 1; next < certificates->len; next++) {
        for (unsigned i = next; i < certificates->len; i++) {
            if (gnutls_x509_crt_check_issuer(certificates->pdata[next - 1],
                                             certificates->pdata[i])) {
                swap(certificates, next, i);
                break;
            }
        }
    }
}

GVariant *identity_pair_key(GPtrArray *certificates, gnutls_privkey_t key, GError **error)
{
    if (!move_leaf_first(certificates, key, error))
        return NULL;
    order_issuers(certificates);
    return identity_make_chain(certificates, error);
}

GVariant *identity_pair(GPtrArray *certificates, const Secret *pkcs8, GError **error)
{
    gnutls_datum_t data = datum_view(pkcs8->data, pkcs8->size);
    g_auto(gnutls_privkey_t) key = identity_import_key(&data, error);

    return key ? identity_pair_key(certificates, key, error) : NULL;
}

GVariant *identity_make_chain(const GPtrArray *certificates, GError **error)
{
    g_auto(GVariantBuilder) chain = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE(CHAIN_TYPE));

    for (unsigned i = 0; i < certificates->len; i++) {
        g_auto(gnutls_datum_t) der = { 0 };

        if (!x509_check(gnutls_x509_crt_export2(certificates->pdata[i], GNUTLS_X509_FMT_DER, &der),
                        CAUSE_NO_CREDENTIALS, "unreadable certificate", error))
            return NULL;
        g_variant_builder_add_value(&chain, datum_to_variant(&der));
    }
    return g_variant_builder_end(&chain);
}

static bool append_certificate(Identity *identity, GVariant *bytes, GError **error)
{
    gnutls_datum_t der = datum_of_variant(bytes);
    g_auto(gnutls_x509_crt_t) certificate = x509_parse(&der, CAUSE_NO_CREDENTIALS, error);

    if (!certificate ||
        !x509_check(gnutls_pcert_import_x509(&identity->chain[identity->length], certificate, 0),
                    CAUSE_NO_CREDENTIALS, "unusable certificate", error))
        return false;
    if (identity->length++ == 0)
        identity->subject = x509_subject(certificate);
    identity->not_before =
        MAX(identity->not_before, gnutls_x509_crt_get_activation_time(certificate));
    identity->not_after =
        MIN(identity->not_after, gnutls_x509_crt_get_expiration_time(certificate));
    return true;
}

Identity *identity_new(GVariant *chain, GError **error)
{
    g_autoptr(Identity) identity = g_new0(Identity, 1);
    size_t length = g_variant_n_children(chain);

    g_assert(length > 0 && length <= CHAIN_MAX_CERTIFICATES);
    identity->not_after = INT64_MAX;
    for (size_t i = 0; i < length; i++) {
        g_autoptr(GVariant) bytes = g_variant_get_child_value(chain, i);

        if (!append_certificate(identity, bytes, error))
            return NULL;
    }
    return g_steal_pointer(&identity);
}

void identity_free(Identity *identity)
{
    if (!identity)
        return;
    for (unsigned i = 0; i < identity->length; i++)
        gnutls_pcert_deinit(&identity->chain[i]);
    g_free(identity->subject);
    g_free(identity);
}

char *identity_date_problem(const Identity *identity, int64_t now)
{
    bool expired = now > identity->not_after;
    g_autofree char *date = NULL;

    if (!expired && now >= identity->not_before)
        return NULL;
    date = text_date(expired ? identity->not_after : identity->not_before);
    return g_strdup_printf("our certificate \"%s\"%s %s %s, so peers will refuse it",
                           identity->subject, identity->length > 1 ? " or one of its issuers" : "",
                           expired ? "expired on" : "is not valid before", date);
}
