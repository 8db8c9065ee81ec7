// SPDX-License-Identifier: GPL-2.0-or-later
#include "creds/snapshot.h"

#include <unistd.h>

/* ktls-utils before 1.3 reads the first and later versions the second. */
#define OLD_DEFAULT_PATH SYSCONFDIR "/tlshd.conf"
#define DEFAULT_PATH SYSCONFDIR "/tlshd/config"

#define EXPORT_TYPE "(vavai)" /* the configuration, the materials, an index or -1 for each slot */

static Snapshot *snapshot_new(void)
{
    Snapshot *snapshot = g_rc_box_new0(Snapshot);

    snapshot->slots = g_ptr_array_new();
    snapshot->materials = g_ptr_array_new_with_free_func((GDestroyNotify)material_unref);
    snapshot->stamps = stamps_new();
    return snapshot;
}

static void snapshot_clear(void *data)
{
    Snapshot *snapshot = data;

    g_clear_pointer(&snapshot->config, config_unref);
    g_ptr_array_unref(snapshot->slots);
    g_ptr_array_unref(snapshot->materials);
    stamps_free(snapshot->stamps);
    g_clear_pointer(&snapshot->problems, g_ptr_array_unref);
}

Snapshot *snapshot_ref(Snapshot *snapshot)
{
    return g_rc_box_acquire(snapshot);
}

void snapshot_unref(Snapshot *snapshot)
{
    g_rc_box_release_full(snapshot, snapshot_clear);
}

Material *snapshot_material(const Snapshot *snapshot, const Profile *profile, Slot slot)
{
    return snapshot->slots->pdata[profile->index * N_SLOTS + slot];
}

bool snapshot_require(const Snapshot *snapshot, const Profile *profile, Slot slot, GError **error)
{
    const Material *material = snapshot_material(snapshot, profile, slot);

    return !material || material->data ||
           fail(error, material->cause, "%s: [%s] %s", snapshot->config->path, profile->section,
                material->error);
}

static Config *read_config(const char *path, Stamps *stamps, GPtrArray *problems)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Secret) file = NULL;

    if (!path && access(OLD_DEFAULT_PATH, F_OK) == 0) {
        path = OLD_DEFAULT_PATH;
    } else if (!path) {
        stamps_add(stamps, OLD_DEFAULT_PATH);
        path = DEFAULT_PATH;
    }
    file = file_read(path, CONFIG_MAX_BYTES, stamps, &error);
    if (!file) {
        problems_add(problems, SEVERITY_ERROR, "%s", error->message);
        return NULL;
    }
    return config_parse(path, (const char *)file->data, file->size, problems);
}

/* A file that is being rewritten is empty or cut short for a moment, and that parses. */
static bool looks_finished(const Snapshot *next, const Config *old, GPtrArray *problems)
{
    if (stamps_half_written(next->stamps))
        return false;
    for (int role = 0; role < N_ROLES; role++) {
        const Profile *was = old->profiles->pdata[role], *now = next->config->profiles->pdata[role];

        if ((was->truststore && !now->truststore) || (was->crl && !now->crl)) {
            problems_add(
                problems, SEVERITY_ERROR,
                "%s: [%s] has lost its x509.%s, which would let more peers in; reload tlshd if that is meant",
                next->config->path, now->section, was->crl && !now->crl ? "crl" : "truststore");
            return false;
        }
    }
    return true;
}

/* What @previous has in the same slot of the section with the same name. */
static Material *predecessor(const Snapshot *previous, const Profile *profile, Slot slot)
{
    for (unsigned i = 0; previous && i < previous->config->profiles->len; i++) {
        const Profile *old = previous->config->profiles->pdata[i];

        if (old->role == profile->role && g_str_equal(old->section, profile->section))
            return snapshot_material(previous, old, slot);
    }
    return NULL;
}

static Material *find_source(const Snapshot *snapshot, const char *source)
{
    for (unsigned i = 0; snapshot && i < snapshot->materials->len; i++) {
        Material *material = snapshot->materials->pdata[i];

        if (g_str_equal(material->source, source))
            return material;
    }
    return NULL;
}

static void report(Snapshot *snapshot, const Profile *profile, const Material *material)
{
    const char *path = snapshot->config->path;

    if (material->error && !material_awaits_token(material))
        problems_add(snapshot->problems, SEVERITY_ERROR, "%s: [%s] %s; %s", path, profile->section,
                     material->error,
                     material->data ? "the last good version stays in use"
                                    : "handshakes that need it are refused");
    for (unsigned i = 0; i < material->warnings->len; i++)
        problems_add(snapshot->problems, SEVERITY_WARNING, "%s: [%s] %s", path, profile->section,
                     ((const Problem *)material->warnings->pdata[i])->text);
}

static Material *fill_slot(Snapshot *snapshot, const Profile *profile, Slot slot,
                           const Snapshot *previous, LoadReason reason)
{
    g_autofree char *source = material_source(profile, slot);
    Material *material = source ? find_source(snapshot, source) : NULL;
    Material *same = source ? find_source(previous, source) : NULL;

    /* A stand-in for broken files is one section's own last good identity, and no other's. */
    if (!source || (material && (!material->error || slot < SLOT_IDENTITY)))
        return material;
    if (same && same->error && slot >= SLOT_IDENTITY &&
        same != predecessor(previous, profile, slot))
        same = NULL;

    if (same && reason == LOAD_AUTOMATIC && !stamps_changed(same->stamps))
        material = material_ref(same);
    else
        material = material_load(profile, slot, same ? same : predecessor(previous, profile, slot));
    g_ptr_array_add(snapshot->materials, material);
    report(snapshot, profile, material);
    return material;
}

static void advise_server(Snapshot *snapshot)
{
    const Profile *server = snapshot->config->profiles->pdata[ROLE_SERVER];
    const char *path = snapshot->config->path;

    if (!server->certificate[IDENTITY_CLASSICAL] && !server->certificate[IDENTITY_POST_QUANTUM])
        problems_add(
            snapshot->problems, SEVERITY_WARNING,
            "%s: [%s] has no x509.certificate, so an NFS server on this host cannot use TLS", path,
            server->section);
    else if (!server->truststore)
        problems_add(
            snapshot->problems, SEVERITY_WARNING,
            "%s: [%s] has no x509.truststore, so a certificate from any public CA in the system's store counts as mTLS; name your own CA",
            path, server->section);
}

Snapshot *snapshot_load(const char *path, const Snapshot *previous, LoadReason reason,
                        GPtrArray *problems)
{
    g_autoptr(Snapshot) snapshot = snapshot_new();

    snapshot->problems = g_ptr_array_ref(problems);
    snapshot->config = read_config(path, snapshot->stamps, problems);
    if (snapshot->config && previous && reason == LOAD_AUTOMATIC &&
        !looks_finished(snapshot, previous->config, problems))
        g_clear_pointer(&snapshot->config, config_unref);
    if (!snapshot->config && !previous)
        return NULL;
    if (!snapshot->config) {
        snapshot->config = config_ref(previous->config);
        snapshot->config_is_stale = true;
    }

    for (unsigned i = 0; i < snapshot->config->profiles->len; i++) {
        for (Slot slot = 0; slot < N_SLOTS; slot++)
            g_ptr_array_add(
                snapshot->slots,
                fill_slot(snapshot, snapshot->config->profiles->pdata[i], slot, previous, reason));
    }
    advise_server(snapshot);
    return g_steal_pointer(&snapshot);
}

static bool profile_is_outdated(const Snapshot *snapshot, const Profile *profile)
{
    for (Slot slot = 0; slot < N_SLOTS; slot++) {
        const Material *material = snapshot_material(snapshot, profile, slot);

        if (material && stamps_changed(material->stamps))
            return true;
    }
    return false;
}

bool snapshot_is_outdated(const Snapshot *snapshot, const Terms *terms)
{
    const GPtrArray *profiles = snapshot->config->profiles;

    if (stamps_changed(snapshot->stamps))
        return true;
    for (unsigned i = 0; !terms && i < snapshot->materials->len; i++) {
        if (stamps_changed(((const Material *)snapshot->materials->pdata[i])->stamps))
            return true;
    }
    for (unsigned i = 0; terms && terms->mode != MODE_PSK && i < profiles->len; i++) {
        if (config_profile_is_possible(snapshot->config, terms, profiles->pdata[i]) &&
            profile_is_outdated(snapshot, profiles->pdata[i]))
            return true;
    }
    return false;
}

GBytes *snapshot_export(const Snapshot *snapshot)
{
    g_autoptr(GVariant) whole = NULL;
    GVariantBuilder materials, slots;

    g_variant_builder_init(&materials, G_VARIANT_TYPE("av"));
    for (unsigned i = 0; i < snapshot->materials->len; i++)
        g_variant_builder_add(&materials, "v", material_export(snapshot->materials->pdata[i]));
    g_variant_builder_init(&slots, G_VARIANT_TYPE("ai"));
    for (unsigned i = 0; i < snapshot->slots->len; i++) {
        unsigned index;
        bool filled = g_ptr_array_find(snapshot->materials, snapshot->slots->pdata[i], &index);

        g_variant_builder_add(&slots, "i", filled ? (int)index : -1);
    }
    whole = g_variant_ref_sink(
        g_variant_new(EXPORT_TYPE, config_export(snapshot->config), &materials, &slots));
    return g_variant_get_data_as_bytes(whole);
}

Snapshot *snapshot_import(GBytes *exported)
{
    g_autoptr(GVariant) whole =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(EXPORT_TYPE), exported, true));
    g_autoptr(GVariantIter) materials = NULL;
    g_autoptr(GVariantIter) slots = NULL;
    g_autoptr(GVariant) config = NULL;
    Snapshot *snapshot = snapshot_new();
    GVariant *material;
    int index;

    g_variant_get(whole, EXPORT_TYPE, &config, &materials, &slots);
    snapshot->config = config_import(config);
    while (g_variant_iter_loop(materials, "v", &material))
        g_ptr_array_add(snapshot->materials, material_import(material));
    while (g_variant_iter_next(slots, "i", &index))
        g_ptr_array_add(snapshot->slots, index < 0 ? NULL : snapshot->materials->pdata[index]);
    g_assert(snapshot->slots->len == snapshot->config->profiles->len * N_SLOTS);
    return snapshot;
}
