// SPDX-License-Identifier: GPL-2.0-or-later
#include "creds/material.h"

#include "base/text.h"
#include "creds/crl.h"

#include <sys/stat.h>
#include <time.h>

static const char *const identity_prefix[N_IDENTITIES] = { "x509", "x509.pq" };

static Material *material_new(const char *source)
{
    Material *material = g_rc_box_new0(Material);

    material->source = g_strdup(source);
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

char *material_source(const Profile *profile, Slot slot)
{
    const char *certificate, *key, *prefix;

    if (slot == SLOT_ANCHORS)
        return profile->truststore ? g_strconcat("x509.truststore ", profile->truststore, NULL)
                                   : g_strdup("the system's trust store");
    if (slot == SLOT_CRL)
        return profile->crl ? g_strconcat("x509.crl ", profile->crl, NULL) : NULL;
    certificate = profile->certificate[slot - SLOT_IDENTITY];
    key = profile->private_key[slot - SLOT_IDENTITY];
    prefix = identity_prefix[slot - SLOT_IDENTITY];
    if (!certificate && !key)
        return NULL;
    return g_strdup_printf("%s.certificate %s with %s.private_key %s", prefix,
                           certificate ? certificate : "unset", prefix, key ? key : "unset");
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

        problems_add(material->warnings, SEVERITY_WARNING,
                     "x509.crl %s: expired on %s; it still applies, but fetch a newer one", path,
                     date);
    }
    return true;
}

static GPtrArray *load_certificates(Material *material, const char *path, GError **error)
{
    g_autoptr(Secret) file = file_read(path, IDENTITY_MAX_FILE_BYTES, material->stamps, error);
    GPtrArray *certificates = file ? identity_read_certificates(file, error) : NULL;

    if (file && !certificates)
        g_prefix_error(error, "%s: ", path);
    return certificates;
}

static Secret *load_key(Material *material, const char *path, GError **error)
{
    g_autoptr(Secret) file = file_read(path, IDENTITY_MAX_FILE_BYTES, material->stamps, error);
    Secret *key = file ? identity_read_key(file, error) : NULL;

    if (file && !key)
        g_prefix_error(error, "%s: ", path);
    return key;
}

static void warn_about_identity(Material *material, const char *prefix, const char *certificate,
                                const char *key)
{
    const Identity *identity = material_identity(material, NULL);
    g_autofree char *dates = identity ? identity_date_problem(identity, time(NULL)) : NULL;
    struct stat st;

    if (dates)
        problems_add(material->warnings, SEVERITY_WARNING, "%s.certificate %s: %s; renew it",
                     prefix, certificate, dates);
    if (stat(key, &st) == 0 && st.st_mode & S_IROTH)
        problems_add(material->warnings, SEVERITY_WARNING,
                     "%s.private_key %s: others can read this key (mode %04o); chmod o-r it",
                     prefix, key, st.st_mode & 07777);
}

static bool load_identity(Material *material, const Profile *profile, IdentityKind kind,
                          GError **error)
{
    const char *certificate = profile->certificate[kind], *key = profile->private_key[kind];
    const char *prefix = identity_prefix[kind];
    g_autoptr(GPtrArray) certificates = NULL;
    g_autoptr(Secret) pkcs8 = NULL;

    if (!certificate || !key)
        return fail(error, CAUSE_NO_CREDENTIALS, "%s: set both", material->source);
    certificates = load_certificates(material, certificate, error);
    if (!certificates) {
        g_prefix_error(error, "%s.certificate ", prefix);
        return false;
    }
    pkcs8 = load_key(material, key, error);
    if (!pkcs8) {
        g_prefix_error(error, "%s.private_key ", prefix);
        return false;
    }
    if (!set_data(material, identity_pair(certificates, pkcs8, error))) {
        g_prefix_error(error, "%s: ", material->source);
        return false;
    }
    material->key = g_steal_pointer(&pkcs8);
    warn_about_identity(material, prefix, certificate, key);
    return true;
}

static bool load(Material *material, const Profile *profile, Slot slot, GError **error)
{
    if (slot == SLOT_CRL)
        return load_crl(material, profile->crl, error);
    if (slot != SLOT_ANCHORS)
        return load_identity(material, profile, (IdentityKind)(slot - SLOT_IDENTITY), error);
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
    material->data = g_variant_ref(previous->data);
    material->key = secret_copy(previous->key);
}

Material *material_load(const Profile *profile, Slot slot, const Material *previous)
{
    g_autofree char *source = material_source(profile, slot);
    Material *material = material_new(source);
    g_autoptr(GError) error = NULL;

    if (!load(material, profile, slot, &error))
        material->error = g_strdup(error->message);
    if (!previous || !previous->data || (!error && !stamps_half_written(material->stamps)))
        return material;

    /* Another file's anchors or revocations could be laxer than those now asked for. */
    if (slot >= SLOT_IDENTITY || g_str_equal(previous->source, source))
        take_over(material, previous);
    return material;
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
    return g_variant_new("(^ay^aymv)", material->key ? "" : material->source,
                         material->data ? "" : material->error, material->data);
}

Material *material_import(GVariant *exported)
{
    const char *source, *error;
    Material *material;
    GVariant *data;

    g_variant_get(exported, "(^&ay^&aymv)", &source, &error, &data);
    material = material_new(source);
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
