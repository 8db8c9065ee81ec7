// SPDX-License-Identifier: GPL-2.0-or-later
/* Loads a module, logs in without ever locking the token, and signs. */
#include "signer/pkcs11.h"

#include "creds/chain.h"

#include <errno.h>
#include <gnutls/pkcs11.h>
#include <string.h>
#include <unistd.h>

struct Pkcs11Identity {
    TokenSpec spec;
    gnutls_privkey_t key;    /* This is NULL if only the certificate is on the token. */
    GPtrArray *certificates; /* The leaf comes first. */
    GVariant *chain;
    const char *no_login; /* This says why the token was not given a PIN that it asked for. */
};

/* Modules and their logins belong to the whole process, and so do these. */
static bool modules_loaded;
static bool pin_refused;

bool pkcs11_pin_was_refused(void)
{
    return pin_refused;
}

/* GnuTLS asks again, with a higher @attempt, for as long as the token calls the PIN wrong. */
static int on_pin_wanted(void *data, int attempt, const char *url, const char *label,
                         unsigned flags, char *pin, size_t size)
{
    Pkcs11Identity *identity = data;

    pin_refused |= attempt > 0;
    if (pin_refused)
        identity->no_login = TOKEN_PIN_REFUSED;
    else if (!*identity->spec.pin)
        identity->no_login = "the token wants a PIN; add ?pin-source=FILE to the URL";
    else if (flags & GNUTLS_PIN_FINAL_TRY)
        identity->no_login =
            "one more wrong PIN would lock the token, so none is tried; log in to it once by hand";
    else if (g_strlcpy(pin, identity->spec.pin, size) >= size)
        identity->no_login = "the PIN is longer than GnuTLS allows";
    else
        return 0;
    return GNUTLS_E_PKCS11_PIN_ERROR;
}

static bool load_modules(const char *path, GError **error)
{
    int result;

    if (modules_loaded)
        return true;
    if (*path && access(path, R_OK) < 0)
        return config_error(error, "module-path %s: %s", path, g_strerror(errno));
    result = gnutls_pkcs11_init(*path ? GNUTLS_PKCS11_FLAG_MANUAL : GNUTLS_PKCS11_FLAG_AUTO, NULL);
    if (result >= 0 && *path)
        result = gnutls_pkcs11_add_provider(path, NULL);
    modules_loaded = result >= 0;
    return x509_check(result, CAUSE_TOKEN_UNAVAILABLE, "the token's module does not start", error);
}

static bool require_token(const char *url, GError **error)
{
    unsigned flags;

    if (gnutls_pkcs11_token_get_flags(url, &flags) < 0)
        return fail(error, CAUSE_TOKEN_UNAVAILABLE,
                    "no such token is present, or uid %u cannot reach it", (unsigned)geteuid());
    return true;
}

static bool check(const Pkcs11Identity *identity, int result, const char *what, GError **error)
{
    if (result >= 0)
        return true;
    if (identity->no_login)
        return config_error(error, "%s", identity->no_login);
    if (!require_token(identity->spec.token, error))
        return false;
    if (result == GNUTLS_E_REQUESTED_DATA_NOT_AVAILABLE)
        return config_error(error, "the token has no such %s; see p11tool --login --list-all",
                            what);
    pin_refused |= result == GNUTLS_E_PKCS11_PIN_ERROR || result == GNUTLS_E_PKCS11_PIN_LOCKED;
    return fail(error, pin_refused ? CAUSE_NO_CREDENTIALS : CAUSE_TOKEN_UNAVAILABLE,
                "cannot get the %s from the token: %s", what, gnutls_strerror(result));
}

static bool open_key(Pkcs11Identity *identity, GError **error)
{
    int result = gnutls_privkey_init(&identity->key);

    if (result >= 0) {
        gnutls_privkey_set_pin_function(identity->key, on_pin_wanted, identity);
        result = gnutls_privkey_import_url(identity->key, identity->spec.key, 0);
    }
    return check(identity, result, "key", error);
}

/* Adds @leaf and its issuers on the token. Peers have the root already, so it is left out. */
static bool add_chain(GPtrArray *certificates, gnutls_x509_crt_t leaf, const char *token,
                      GError **error)
{
    g_auto(gnutls_x509_crt_t) issuer = NULL;
    gnutls_x509_crt_t last = leaf;

    while (certificates->len < CHAIN_MAX_CERTIFICATES) {
        g_auto(gnutls_datum_t) der = { 0 };
        g_auto(gnutls_datum_t) next = { 0 };
        X509 *certificate;

        if (!x509_check(gnutls_x509_crt_export2(last, GNUTLS_X509_FMT_DER, &der),
                        CAUSE_NO_CREDENTIALS, "unreadable certificate", error))
            return false;
        certificate = certificate_load((Cursor){ der.data, der.size }, error);
        if (!certificate)
            return false;
        g_ptr_array_add(certificates, certificate);
        if (gnutls_pkcs11_get_raw_issuer(token, last, &next, GNUTLS_X509_FMT_DER,
                                         GNUTLS_PKCS11_OBJ_FLAG_RETRIEVE_ANY) < 0)
            break;
        g_clear_pointer(&issuer, gnutls_x509_crt_deinit);
        if (gnutls_x509_crt_init(&issuer) < 0 ||
            gnutls_x509_crt_import(issuer, &next, GNUTLS_X509_FMT_DER) < 0 ||
            gnutls_x509_crt_check_issuer(issuer, issuer))
            break;
        last = issuer;
    }
    return true;
}

static GPtrArray *fetch_certificates(Pkcs11Identity *identity, GError **error)
{
    const TokenSpec *spec = &identity->spec;
    g_auto(gnutls_x509_crt_t) leaf = NULL;
    g_autoptr(GPtrArray) certificates = certificate_list_new();
    int result;

    if (!require_token(spec->certificate, error))
        return NULL;
    result = gnutls_x509_crt_init(&leaf);
    /* The PIN is for the key's token, which the key's session has logged in to already. */
    if (result >= 0) {
        gnutls_x509_crt_set_pin_function(leaf, on_pin_wanted, identity);
        result = gnutls_x509_crt_import_url(
            leaf, spec->certificate, !*spec->key && *spec->pin ? GNUTLS_PKCS11_OBJ_FLAG_LOGIN : 0);
    }
    if (!check(identity, result, "certificate", error) ||
        !add_chain(certificates, leaf, spec->token, error))
        return NULL;
    return g_steal_pointer(&certificates);
}

static Secret *sign(void *key, gnutls_sign_algorithm_t algorithm, bool is_hash,
                    const gnutls_datum_t *data)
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
    return result < 0 ? NULL : secret_new(signature.data, signature.size);
}

Pkcs11Identity *pkcs11_open(const TokenSpec *spec, GVariant *given, GError **error)
{
    g_autoptr(Pkcs11Identity) identity = g_new0(Pkcs11Identity, 1);
    GVariant *chain;

    identity->spec = *spec;
    if (!load_modules(spec->module, error) || !require_token(spec->token, error) ||
        (*spec->key && !open_key(identity, error)))
        return NULL;
    identity->certificates =
        given ? chain_parse(given, error) : fetch_certificates(identity, error);
    if (!identity->certificates)
        return NULL;
    chain = identity->key ? chain_for_key(identity->certificates, sign, identity->key, error)
                          : chain_of_certificates(identity->certificates);
    if (!chain)
        return NULL;
    identity->chain = g_variant_ref_sink(chain);
    return g_steal_pointer(&identity);
}

void pkcs11_close(Pkcs11Identity *identity)
{
    if (!identity)
        return;
    g_clear_pointer(&identity->key, gnutls_privkey_deinit);
    g_clear_pointer(&identity->certificates, g_ptr_array_unref);
    g_clear_pointer(&identity->chain, g_variant_unref);
    token_spec_wipe(&identity->spec);
    g_free(identity);
}

GVariant *pkcs11_chain(const Pkcs11Identity *identity)
{
    return identity->chain;
}

Secret *pkcs11_sign(Pkcs11Identity *identity, gnutls_sign_algorithm_t algorithm, bool is_hash,
                    const gnutls_datum_t *data, GError **error)
{
    Secret *signature = sign(identity->key, algorithm, is_hash, data);
    const char *name = gnutls_sign_get_name(algorithm);

    if (signature)
        return signature;
    /* The peer chooses the algorithm, and must not be able to make a sound token look broken. */
    if (chain_key_matches(identity->certificates->pdata[0], sign, identity->key))
        g_set_error(error, CAUSE_ERROR, CAUSE_NO_COMMON_ALGORITHM,
                    "our token cannot make a signature of type %s", name ? name : "unknown");
    else
        g_set_error_literal(error, CAUSE_ERROR, CAUSE_TOKEN_UNAVAILABLE,
                            "the token has stopped signing");
    return NULL;
}
