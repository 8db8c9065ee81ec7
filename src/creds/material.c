// SPDX-License-Identifier: GPL-2.0-or-later
/* Loads one material, falls back on the last good one, and passes its public part to workers. */
#include "creds/material.h"

#include "base/text.h"
#include "creds/crl.h"
#include "creds/identity_settings.h"

#include <time.h>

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

char *material_source(const Profile *profile, Slot slot)
{
    if (slot == SLOT_ANCHORS)
        return profile->truststore ? g_strconcat("x509.truststore ", profile->truststore, NULL)
                                   : g_strdup("the system's trust store");
    if (slot == SLOT_CRL)
        return profile->crl ? g_strconcat("x509.crl ", profile->crl, NULL) : NULL;
    return identity_settings_source(profile, kind_in(slot));
}

static bool load_index(Material *material, const char *setting, const char *path, size_t limit,
                       GVariant *(*index)(const Secret *, GError **), GError **error)
{
    g_autoptr(Secret) file = file_read(path, limit, material->stamps, error);

    if (file && set_data(material, index(file, error)))
        return true;
    if (file)
        g_prefix_error(error, "%s: ", path);
    g_prefix_error(error, "%s ", setting);
    return false;
}

static bool load_crl(Material *material, const char *path, GError **error)
{
    if (!load_index(material, "x509.crl", path, CRL_MAX_BYTES, crl_index, error))
        return false;
    if (crl_next_update(material->data) < time(NULL)) {
        g_autofree char *date = text_date(crl_next_update(material->data));

        problems_add(material->warnings, SEVERITY_ERROR,
                     "x509.crl %s: expired on %s; it still applies, but fetch a newer one", path,
                     date);
    }
    return true;
}

static bool load(Material *material, const Profile *profile, Slot slot, const Material *previous,
                 GError **error)
{
    if (slot == SLOT_CRL)
        return load_crl(material, profile->crl, error);
    if (slot != SLOT_ANCHORS)
        return set_data(material,
                        identity_settings_load(material, profile, kind_in(slot), previous, error));
    if (!profile->truststore)
        return set_data(material, anchors_index_system(material->stamps, error));
    return load_index(material, "x509.truststore", profile->truststore, ANCHORS_MAX_BYTES,
                      anchors_index, error);
}

static void take_over(Material *material, const Material *previous)
{
    g_clear_pointer(&material->data, g_variant_unref);
    g_clear_pointer(&material->identity, identity_free);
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

Material *material_load(const Profile *profile, Slot slot, const Material *previous)
{
    g_autofree char *source = material_source(profile, slot);
    Material *material = material_new(source);
    g_autoptr(GError) error = NULL;

    if (!load(material, profile, slot, previous, &error)) {
        material->error = g_strdup(error->message);
        if (cause_of(error) == CAUSE_TOKEN_UNAVAILABLE)
            material->cause = CAUSE_TOKEN_UNAVAILABLE;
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

bool material_awaits_token(const Material *material)
{
    return material->asked && !material->asked->chain && !material->asked->error;
}

Material *material_new_identity(const char *source, GVariant *chain, Secret *key)
{
    Material *material = material_new(source);

    set_data(material, chain);
    material->key = key;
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

const Identity *material_identity(Material *material, GError **error)
{
    if (!material->identity)
        material->identity = identity_new(material->data, error);
    return material->identity;
}
