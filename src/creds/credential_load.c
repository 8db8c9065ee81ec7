// SPDX-License-Identifier: GPL-2.0-or-later
#include "creds/credential_load.h"

#include "base/file.h"
#include "creds/identity_settings.h"

#include <errno.h>

static IdentityKind kind_in(Slot slot)
{
    return (IdentityKind)(slot - SLOT_IDENTITY);
}

/* Returns the misspelt key that was meant to fill @slot, or NULL. */
static const IniEntry *misspelling(const Profile *profile, Slot slot)
{
    if (slot == SLOT_ANCHORS)
        return profile->misspelt_truststore;
    return slot == SLOT_CRL ? profile->misspelt_crl : NULL;
}

static void append_settings(GString *source, const char *key, char *const *values)
{
    for (; values && *values; values++)
        g_string_append_printf(source, "%s%s %s", source->len ? " and " : "", key, *values);
}

/* With "auto", the certificates decide which lists there are, so the source names them too. */
static char *crl_source(const Profile *profile)
{
    GString *source = g_string_new("");

    append_settings(source, "x509.crl", profile->crls);
    append_settings(source, "x509.crl_url", profile->crl_urls);
    if (profile->crl_urls &&
        g_strv_contains((const char *const *)profile->crl_urls, CRL_URL_AUTO)) {
        g_string_append_printf(source, ", for %s",
                               profile->truststore ? profile->truststore
                                                   : "the system's trust store");
        for (IdentityKind kind = 0; kind < N_IDENTITIES; kind++) {
            g_autofree char *shown = token_redact(profile->certificate[kind]);

            if (profile->certificate[kind])
                g_string_append_printf(source, " and %s", shown);
        }
    }
    return g_string_free(source, source->len == 0);
}

char *credential_source(const Profile *profile, Slot slot)
{
    const IniEntry *misspelt = misspelling(profile, slot);

    if (misspelt)
        return g_strdup_printf("the key %.80s on line %u of %s", misspelt->key, misspelt->line,
                               misspelt->path);
    if (slot == SLOT_ANCHORS) {
        if (profile->truststore)
            return g_strconcat("x509.truststore ", profile->truststore, NULL);
        return g_strdup("the system's trust store");
    }
    if (slot != SLOT_CRL)
        return identity_settings_source(profile, kind_in(slot));
    return crl_source(profile->by_sni ? profile->parent : profile);
}

/* Every missing file is recorded, so that the arrival of any of them starts a load. */
static bool require_downloads(const GPtrArray *downloads, Stamps *stamps, GError **error)
{
    const CrlDownload *missing = NULL;

    for (unsigned i = 0; i < downloads->len; i++) {
        const CrlDownload *download = downloads->pdata[i];

        if (stamps_add(stamps, download->path)->state.error == ENOENT && !missing)
            missing = download;
    }
    if (missing)
        return fail(error, CAUSE_CRL_UNAVAILABLE,
                    "x509.crl_url %s: tlshd-fetch has not downloaded it yet", missing->urls[0]);
    return true;
}

static GVariant *load_crls(Credential *credential, const Profile *profile,
                           const GPtrArray *downloads, GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new();

    if (downloads && !require_downloads(downloads, credential->stamps, error))
        return NULL;
    for (char **path = profile->crls; path && *path; path++)
        g_ptr_array_add(paths, *path);
    for (unsigned i = 0; downloads && i < downloads->len; i++)
        g_ptr_array_add(paths, ((const CrlDownload *)downloads->pdata[i])->path);
    if (paths->len == 0)
        return config_error_null(
            error,
            "x509.crl_url auto: no configured certificate names an HTTP distribution point for a CA that this host knows; give the URL");
    g_ptr_array_add(paths, NULL);
    return crls_index((char **)paths->pdata, credential->stamps, credential->warnings, error);
}

static GVariant *load(Credential *credential, const Profile *profile, Slot slot,
                      const GPtrArray *downloads, const Credential *previous, GError **error)
{
    if (misspelling(profile, slot))
        return config_error_null(
            error, "%s seems to be meant as %s in this section; correct or remove it",
            credential->source, slot == SLOT_CRL ? "x509.crl" : "x509.truststore");
    if (slot == SLOT_CRL)
        return load_crls(credential, profile, downloads, error);
    if (slot != SLOT_ANCHORS)
        return identity_settings_load(credential, profile, kind_in(slot), previous, error);
    if (!profile->truststore)
        return anchors_index_system(credential->stamps, error);
    return anchors_index(profile->truststore, credential->stamps, credential->warnings, error);
}

static void take_over(Credential *credential, const Credential *previous)
{
    g_clear_pointer(&credential->data, g_variant_unref);
    secret_free(credential->key);
    token_identity_unref(credential->token);
    credential->data = g_variant_ref(previous->data);
    credential->key = secret_copy(previous->key);
    credential->token = token_identity_ref(previous->token);
}

/* A key on a token that has gone is of no more use. */
static bool is_good(const Credential *credential)
{
    return credential && credential->data && !(credential->token && credential->token->error);
}

Credential *credential_load(const Profile *profile, Slot slot, const GPtrArray *downloads,
                            const Credential *previous)
{
    g_autofree char *source = credential_source(profile, slot);
    Credential *credential = credential_new(source);
    g_autoptr(GError) error = NULL;

    if (!credential_set_data(credential,
                             load(credential, profile, slot, downloads, previous, &error))) {
        credential->error = g_strdup(error->message);
        if (cause_of(error) == CAUSE_TOKEN_UNAVAILABLE || cause_of(error) == CAUSE_CRL_UNAVAILABLE)
            credential->cause = cause_of(error);
        else if (stamps_hung(credential->stamps))
            credential->cause = CAUSE_FILE_UNAVAILABLE;
    } else if (slot >= SLOT_IDENTITY) {
        identity_settings_warn(credential, profile, kind_in(slot));
    }
    if (!is_good(previous) || (!error && !stamps_half_written(credential->stamps)))
        return credential;

    /* Another file's anchors or revocations could be laxer than those now asked for. */
    if (slot >= SLOT_IDENTITY || g_str_equal(previous->source, source))
        take_over(credential, previous);
    return credential;
}
