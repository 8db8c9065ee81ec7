// SPDX-License-Identifier: GPL-2.0-or-later
/* From x509.certificate and x509.private_key, or their x509.pq pair, to a chain and its signer. */
#include "creds/identity_settings.h"

#include "creds/private_key.h"

#include <sys/stat.h>

#define MAX_FILE_BYTES MIB
#define SYSTEMD_CREDENTIALS "/run/credentials/"

static const char *const prefixes[N_IDENTITIES] = { "x509", "x509.pq" };

/* This is what the two settings give, before they are put together. */
typedef struct {
    GPtrArray *certificates;
    Secret *pkcs8;
    TokenSpec spec;
} Parts;

static void parts_clear(Parts *parts)
{
    g_clear_pointer(&parts->certificates, g_ptr_array_unref);
    secret_free(parts->pkcs8);
    token_spec_wipe(&parts->spec);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Parts, parts_clear)

char *identity_settings_source(const Profile *profile, IdentityKind kind)
{
    g_autofree char *certificate = token_redact(profile->certificate[kind]);
    g_autofree char *key = token_redact(profile->private_key[kind]);

    if (!certificate && !key)
        return NULL;
    return g_strdup_printf("%s.certificate %s with %s.private_key %s", prefixes[kind],
                           certificate ? certificate : "unset", prefixes[kind],
                           key ? key : "unset");
}

static bool load_file(Parts *parts, const char *path, bool is_key, Stamps *stamps, GError **error)
{
    g_autoptr(GError) inner = NULL;
    g_autoptr(Secret) file = file_read(path, MAX_FILE_BYTES, stamps, &inner);

    if (!file)
        return config_error(error, "%s%s", inner->message,
                            g_str_has_prefix(path, SYSTEMD_CREDENTIALS)
                                ? " (it is there only while a unit with that LoadCredential= runs)"
                                : "");
    if (is_key)
        parts->pkcs8 = private_key_read(file, &inner);
    else
        parts->certificates = chain_read_certificates(file, &inner);
    if (inner)
        return fail(error, cause_of(inner), "%s: %s", path, inner->message);
    return true;
}

static bool load_url(Parts *parts, const char *url, bool is_key, Stamps *stamps, GError **error)
{
    g_autofree char *shown = token_redact(url);

    if (token_spec_add(&parts->spec, url, is_key, stamps, error))
        return true;
    g_prefix_error(error, "%s: ", shown);
    return false;
}

static bool load_setting(Parts *parts, const Profile *profile, IdentityKind kind, bool is_key,
                         Stamps *stamps, GError **error)
{
    const char *value = is_key ? profile->private_key[kind] : profile->certificate[kind];

    if (token_is_url(value) ? load_url(parts, value, is_key, stamps, error)
                            : load_file(parts, value, is_key, stamps, error))
        return true;
    g_prefix_error(error, "%s.%s ", prefixes[kind], is_key ? "private_key" : "certificate");
    return false;
}

/*
 * Returns the request that @parts make of a token. If the same was made before, it comes with its
 * answer.
 */
static TokenIdentity *token_request_for(const Parts *parts, const Credential *previous)
{
    GVariant *given = parts->certificates ? chain_of_certificates(parts->certificates) : NULL;
    g_autoptr(TokenIdentity) asked = token_identity_new(&parts->spec, given);

    if (previous && previous->asked && token_identity_equal(previous->asked, asked))
        return token_identity_ref(previous->asked);
    if (previous && previous->token && token_identity_equal(previous->token, asked))
        return token_identity_ref(previous->token);
    return g_steal_pointer(&asked);
}

static GPtrArray *token_certificates(const TokenIdentity *asked, GError **error)
{
    if (asked->chain)
        return chain_parse(asked->chain, error);
    if (!asked->error)
        return fail_null(error, CAUSE_TOKEN_UNAVAILABLE, "the token has not answered yet");
    g_propagate_error(error, g_error_copy(asked->error));
    return NULL;
}

/* Returns the chain, and gives @credential the key or the token that signs for it. */
static GVariant *combine(Credential *credential, Parts *parts, const Credential *previous,
                         GError **error)
{
    GVariant *chain;

    if (*parts->spec.token) {
        credential->asked = token_request_for(parts, previous);
        g_clear_pointer(&parts->certificates, g_ptr_array_unref);
        parts->certificates = token_certificates(credential->asked, error);
    }
    if (!parts->certificates)
        return NULL;
    /* When a date passes, another certificate in the file may be the one to use. */
    for (unsigned i = 0; i < parts->certificates->len; i++) {
        Validity validity = certificate_validity(parts->certificates->pdata[i]);

        stamps_expire_at(credential->stamps, validity.from);
        stamps_expire_at(credential->stamps, validity.until + 1);
    }
    chain = parts->pkcs8 ? chain_for_pkcs8(parts->certificates, parts->pkcs8, error)
                         : chain_of_certificates(parts->certificates);
    if (chain && parts->pkcs8)
        credential->key = g_steal_pointer(&parts->pkcs8);
    else if (chain)
        credential->token = token_identity_ref(credential->asked);
    return chain;
}

GVariant *identity_settings_load(Credential *credential, const Profile *profile, IdentityKind kind,
                                 const Credential *previous, GError **error)
{
    g_auto(Parts) parts = { 0 };
    GVariant *chain;

    if (!profile->certificate[kind] || !profile->private_key[kind])
        return config_error_null(error, "%s: set both", credential->source);
    if (!load_setting(&parts, profile, kind, false, credential->stamps, error) ||
        !load_setting(&parts, profile, kind, true, credential->stamps, error))
        return NULL;
    chain = combine(credential, &parts, previous, error);
    if (!chain)
        g_prefix_error(error, "%s: ", credential->source);
    return chain;
}

void identity_settings_warn(Credential *credential, const Profile *profile, IdentityKind kind)
{
    const char *key = profile->private_key[kind];
    unsigned mode = credential->key ? (unsigned)file_state(key).mode : 0;

    if (mode & S_IROTH)
        problems_add(credential->warnings, PROBLEM_KEY_EXPOSED,
                     "%s.private_key %s: others can read this key (mode %04o); chmod o-r it",
                     prefixes[kind], key, mode & 07777);
}
