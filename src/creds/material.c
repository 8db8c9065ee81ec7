// SPDX-License-Identifier: GPL-2.0-or-later
/* Loads one material, falls back on the last good one, and passes its public part to workers. */
#include "creds/material.h"

#include "base/file.h"
#include "creds/identity_settings.h"
#include "creds/token.h"

#include <errno.h>

static Material *material_new(const char *source)
{
    Material *material = g_rc_box_new0(Material);

    material->source = g_strdup(source);
    material->cause = CAUSE_NO_CREDENTIALS;
    material->stamps = stamps_new();
    material->warnings = problems_new();
    return material;
}

static void material_clear(void *data)
{
    Material *material = data;

    g_free(material->source);
    g_clear_pointer(&material->data, g_variant_unref);
    g_free(material->error);
    secret_free(material->key);
    token_identity_unref(material->token);
    token_identity_unref(material->asked);
    stamps_free(material->stamps);
    g_ptr_array_unref(material->warnings);
    anchors_free(material->anchors);
    g_clear_pointer(&material->crls, g_ptr_array_unref);
    identity_free(material->identity);
}

Material *material_ref(Material *material)
{
    return material ? g_rc_box_acquire(material) : NULL;
}

void material_unref(Material *material)
{
    if (material)
        g_rc_box_release_full(material, material_clear);
}

/* Takes a floating @data, or NULL. As one flat block it takes far less memory than as a tree. */
static bool set_data(Material *material, GVariant *data)
{
    if (!data)
        return false;
    material->data = g_variant_ref_sink(data);
    g_variant_get_data(data);
    return true;
}

static IdentityKind kind_in(Slot slot)
{
    return (IdentityKind)(slot - SLOT_IDENTITY);
}

/* The misspelt key that was meant to fill @slot, or NULL. */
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

char *material_source(const Profile *profile, Slot slot)
{
    const IniEntry *misspelt = misspelling(profile, slot);

    if (misspelt)
        return g_strdup_printf("the key %.80s on line %u of %s", misspelt->key, misspelt->line,
                               misspelt->path);
    if (slot == SLOT_ANCHORS)
        return profile->truststore ? g_strconcat("x509.truststore ", profile->truststore, NULL)
                                   : g_strdup("the system's trust store");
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
    return !missing ||
           fail(error, CAUSE_CRL_UNAVAILABLE,
                "x509.crl_url %s: tlshd-fetch has not downloaded it yet", missing->urls[0]);
}

static GVariant *load_crls(Material *material, const Profile *profile, const GPtrArray *downloads,
                           GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new();

    if (downloads && !require_downloads(downloads, material->stamps, error))
        return NULL;
    for (char **path = profile->crls; path && *path; path++)
        g_ptr_array_add(paths, *path);
    for (unsigned i = 0; downloads && i < downloads->len; i++)
        g_ptr_array_add(paths, ((const CrlDownload *)downloads->pdata[i])->path);
    if (paths->len == 0)
        return reject_null(
            error,
            "x509.crl_url auto: no configured certificate names an HTTP distribution point for a CA that this host knows; give the URL");
    g_ptr_array_add(paths, NULL);
    return crls_index((char **)paths->pdata, material->stamps, material->warnings, error);
}

static GVariant *load(Material *material, const Profile *profile, Slot slot,
                      const GPtrArray *downloads, const Material *previous, GError **error)
{
    if (misspelling(profile, slot))
        return reject_null(error,
                           "%s seems to be meant as %s in this section; correct or remove it",
                           material->source, slot == SLOT_CRL ? "x509.crl" : "x509.truststore");
    if (slot == SLOT_CRL)
        return load_crls(material, profile, downloads, error);
    if (slot != SLOT_ANCHORS)
        return identity_settings_load(material, profile, kind_in(slot), previous, error);
    if (!profile->truststore)
        return anchors_index_system(material->stamps, error);
    return anchors_index(profile->truststore, material->stamps, material->warnings, error);
}

static void take_over(Material *material, const Material *previous)
{
    g_clear_pointer(&material->data, g_variant_unref);
    secret_free(material->key);
    token_identity_unref(material->token);
    material->data = g_variant_ref(previous->data);
    material->key = secret_copy(previous->key);
    material->token = token_identity_ref(previous->token);
}

/* A key on a token that has gone is of no more use. */
static bool is_good(const Material *material)
{
    return material && material->data && !(material->token && material->token->error);
}

Material *material_load(const Profile *profile, Slot slot, const GPtrArray *downloads,
                        const Material *previous)
{
    g_autofree char *source = material_source(profile, slot);
    Material *material = material_new(source);
    g_autoptr(GError) error = NULL;

    if (!set_data(material, load(material, profile, slot, downloads, previous, &error))) {
        material->error = g_strdup(error->message);
        if (cause_of(error) == CAUSE_TOKEN_UNAVAILABLE || cause_of(error) == CAUSE_CRL_UNAVAILABLE)
            material->cause = cause_of(error);
        else if (stamps_hung(material->stamps))
            material->cause = CAUSE_FILE_UNAVAILABLE;
    } else if (slot >= SLOT_IDENTITY) {
        identity_settings_warn(material, profile, kind_in(slot));
    }
    if (!is_good(previous) || (!error && !stamps_half_written(material->stamps)))
        return material;

    /* Another file's anchors or revocations could be laxer than those now asked for. */
    if (slot >= SLOT_IDENTITY || g_str_equal(previous->source, source))
        take_over(material, previous);
    return material;
}

void material_keep_newer_crls(Material *material, Material *previous, Material *anchors)
{
    GVariant *both;

    if (!material->data || !previous->data || material->data == previous->data)
        return;
    both = crls_keep_newer(material_crls(material), material_crls(previous),
                           anchors->data ? material_anchors(anchors) : NULL, material->warnings);
    if (!both)
        return;
    g_clear_pointer(&material->crls, g_ptr_array_unref);
    g_variant_unref(material->data);
    set_data(material, both);
}

bool material_awaits_token(const Material *material)
{
    return material->asked && !material->asked->chain && !material->asked->error;
}

bool material_awaits_download(const Material *material)
{
    return material->error && material->cause == CAUSE_CRL_UNAVAILABLE;
}

const char *material_fallback_text(const Material *material)
{
    return material->data ? "the last good version stays in use"
                          : "handshakes that need it are refused";
}

Material *material_new_identity(const char *source, GVariant *chain, Secret *key)
{
    Material *material = material_new(source);

    set_data(material, chain);
    material->key = key;
    return material;
}

Material *material_new_anchors(const char *source, GVariant *index)
{
    Material *material = material_new(source);

    set_data(material, index);
    return material;
}

GVariant *material_export(const Material *material)
{
    /* An identity's source names its key, which a worker needs to know only to report an error. */
    return g_variant_new("(^ay^ayumv)", material->key || material->token ? "" : material->source,
                         material->data ? "" : material->error,
                         material->data ? CAUSE_NONE : material->cause, material->data);
}

Material *material_import(GVariant *exported)
{
    const char *source, *error;
    Material *material;
    GVariant *data;
    unsigned cause;

    g_variant_get(exported, "(^&ay^&ayumv)", &source, &error, &cause, &data);
    material = material_new(source);
    material->cause = (Cause)cause;
    material->data = data;
    material->error = data ? NULL : g_strdup(error);
    return material;
}

Anchors *material_anchors(Material *material)
{
    if (!material->anchors)
        material->anchors = anchors_new(material->data);
    return material->anchors;
}

const GPtrArray *material_crls(Material *material)
{
    if (!material->crls)
        material->crls = crls_new(material->data);
    return material->crls;
}

const Identity *material_identity(Material *material, GError **error)
{
    if (!material->identity)
        material->identity = identity_new(material->data, error);
    return material->identity;
}
