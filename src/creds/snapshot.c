// SPDX-License-Identifier: GPL-2.0-or-later
/* Loads the configuration, its tags and its materials, and decides what a reload keeps. */
#include "creds/snapshot.h"

#include "config/changes.h"
#include "creds/tag_files.h"

#include <unistd.h>

/* The configuration, the tag files, the materials, and an index or -1 for each slot. */
#define EXPORT_TYPE "(vvavai)"

#define NO_DANE                                                                                    \
    "%s: [authenticate] has dane = require, but tlshd has no DANE, so it trusts no server's certificate; remove that line, and consider x509.pin"

static Snapshot *snapshot_new(void)
{
    Snapshot *snapshot = g_rc_box_new0(Snapshot);

    snapshot->slots = g_ptr_array_new();
    snapshot->materials = g_ptr_array_new_with_free_func((GDestroyNotify)material_unref);
    snapshot->stamps = stamps_new();
    snapshot->tag_stamps = stamps_new();
    return snapshot;
}

static void snapshot_clear(void *data)
{
    Snapshot *snapshot = data;

    g_clear_pointer(&snapshot->config, config_unref);
    g_ptr_array_unref(snapshot->slots);
    g_ptr_array_unref(snapshot->materials);
    g_clear_pointer(&snapshot->tags, tags_unref);
    stamps_free(snapshot->stamps);
    stamps_free(snapshot->tag_stamps);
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

    if (slot == SLOT_ANCHORS && profile->role == ROLE_CLIENT && snapshot->config->requires_dane)
        return reject(error, NO_DANE, snapshot->config->path);
    return !material || material->data ||
           fail(error, material->cause, "%s: [%s] %s", snapshot->config->path, profile->section,
                material->error);
}

static Config *read_config(const char *path, LoadReason reason, Stamps *stamps, GPtrArray *problems)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Secret) file = NULL;

    if (!path && access(SNAPSHOT_OLD_PATH, F_OK) == 0) {
        path = SNAPSHOT_OLD_PATH;
    } else if (!path) {
        stamps_add(stamps, SNAPSHOT_OLD_PATH);
        path = SNAPSHOT_DEFAULT_PATH;
    }
    file = file_read(path, CONFIG_MAX_BYTES, stamps, &error);
    if (!file) {
        problems_add(problems, SEVERITY_ERROR, "%s", error->message);
        return NULL;
    }
    if (reason == LOAD_CHECK)
        return config_parse_anyway(path, (const char *)file->data, file->size, problems);
    return config_parse(path, (const char *)file->data, file->size, problems);
}

/* Whether the files of @next look whole. One that is still being written is no error. */
static bool looks_finished(const Snapshot *next, const Snapshot *previous)
{
    g_autoptr(GPtrArray) tag_rules = config_tag_rules(next->config);
    g_autoptr(GError) error = NULL;

    if (stamps_half_written(next->stamps) ||
        (tag_rules->len > 0 && stamps_half_written(next->tag_stamps)))
        return false;
    if (changes_look_finished(previous->config, next->config, &error) &&
        tag_files_look_finished(next->config, previous->tags, next->tags, &error))
        return true;
    problems_add(next->problems, SEVERITY_ERROR, "%s", error->message);
    return false;
}

/* Rules name tags, so the two are taken together or not at all. */
static bool load_policy(Snapshot *snapshot, const char *path, const Snapshot *previous,
                        LoadReason reason)
{
    bool usable;

    snapshot->config = read_config(path, reason, snapshot->stamps, snapshot->problems);
    if (!snapshot->config)
        return false;
    snapshot->tags = tag_files_load(snapshot->config, snapshot->stamps, snapshot->tag_stamps,
                                    &usable, snapshot->problems);
    if (reason == LOAD_CHECK)
        return true;
    return usable && (!previous || reason != LOAD_AUTOMATIC || looks_finished(snapshot, previous));
}

static void keep_policy(Snapshot *snapshot, const Snapshot *previous)
{
    g_clear_pointer(&snapshot->config, config_unref);
    g_clear_pointer(&snapshot->tags, tags_unref);
    snapshot->config = config_ref(previous->config);
    snapshot->tags = tags_ref(previous->tags);
    snapshot->config_is_stale = true;
}

/* What @previous has in the same slot of the section with the same name. */
static Material *predecessor(const Snapshot *previous, const Profile *profile, Slot slot)
{
    const Profile *old = previous ? config_find_profile(previous->config, profile->section) : NULL;

    return old ? snapshot_material(previous, old, slot) : NULL;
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

static void report(Snapshot *snapshot, const Profile *profile, const Material *material,
                   LoadReason reason)
{
    const char *path = snapshot->config->path;

    if (material->error && !material_awaits_token(material))
        problems_add(snapshot->problems, SEVERITY_ERROR, "%s: [%s] %s; %s", path, profile->section,
                     material->error,
                     material->data ? "the last good version stays in use"
                                    : "handshakes that need it are refused");
    for (unsigned i = 0; i < material->warnings->len; i++) {
        const Problem *warning = material->warnings->pdata[i];

        problems_add(snapshot->problems,
                     reason == LOAD_CHECK ? warning->severity : SEVERITY_WARNING, "%s: [%s] %s",
                     path, profile->section, warning->text);
    }
}

/* Whether a peer section has what its role has in @slot. */
static bool inherits(const Profile *profile, Slot slot, const char *source)
{
    g_autofree char *roles = profile->parent ? material_source(profile->parent, slot) : NULL;

    return g_strcmp0(roles, source) == 0;
}

/* What stands in for broken files is one section's own last good identity, and no other's. */
static bool is_shareable(const Material *material, Slot slot)
{
    return !material->error || slot < SLOT_IDENTITY;
}

/* Loads @source, or shares what @previous has of it if no file has changed. */
static Material *renew(const Profile *profile, Slot slot, const char *source,
                       const Snapshot *previous, LoadReason reason)
{
    Material *own = predecessor(previous, profile, slot), *same = find_source(previous, source);

    if (same && same != own && !is_shareable(same, slot))
        same = NULL;
    if (same && reason == LOAD_AUTOMATIC && !stamps_changed(same->stamps))
        return material_ref(same);
    return material_load(profile, slot, same ? same : own);
}

/* Sections with equal settings share one material. It belongs to @snapshot. */
static Material *fill_slot(Snapshot *snapshot, const Profile *profile, Slot slot,
                           const Snapshot *previous, LoadReason reason)
{
    g_autofree char *source = material_source(profile, slot);
    Material *material;

    if (!source)
        return NULL;
    if (inherits(profile, slot, source))
        return snapshot_material(snapshot, profile->parent, slot);
    material = find_source(snapshot, source);
    if (material && is_shareable(material, slot))
        return material;

    material = renew(profile, slot, source, previous, reason);
    g_ptr_array_add(snapshot->materials, material);
    report(snapshot, profile, material, reason);
    return material;
}

/* Warns of a server that has no certificate, or that trusts every public CA. */
static void advise_server(Snapshot *snapshot)
{
    const Config *config = snapshot->config;
    const Profile *server = config->profiles->pdata[ROLE_SERVER], *on_system_trust = NULL;
    bool serves = false;

    for (unsigned i = 0; i < config->profiles->len; i++) {
        const Profile *profile = config->profiles->pdata[i];

        if (profile->role != ROLE_SERVER || (!profile->certificate[IDENTITY_CLASSICAL] &&
                                             !profile->certificate[IDENTITY_POST_QUANTUM]))
            continue;
        serves = true;
        if (!profile->truststore && !on_system_trust)
            on_system_trust = profile->by_sni ? server : profile;
    }
    if (!serves)
        problems_add(
            snapshot->problems, SEVERITY_WARNING,
            "%s: [%s] has no x509.certificate, so an NFS server on this host cannot use TLS",
            config->path, server->section);
    if (on_system_trust)
        problems_add(
            snapshot->problems, SEVERITY_WARNING,
            "%s: [%s] has no x509.truststore, so a certificate from any public CA in the system's store counts as mTLS; name your own CA",
            config->path, on_system_trust->section);
}

Snapshot *snapshot_load(const char *path, const Snapshot *previous, LoadReason reason,
                        GPtrArray *problems)
{
    g_autoptr(Snapshot) snapshot = snapshot_new();

    snapshot->problems = g_ptr_array_ref(problems);
    if (!load_policy(snapshot, path, previous, reason)) {
        if (!previous)
            return NULL;
        keep_policy(snapshot, previous);
    }

    for (unsigned i = 0; i < snapshot->config->profiles->len; i++) {
        for (Slot slot = 0; slot < N_SLOTS; slot++)
            g_ptr_array_add(
                snapshot->slots,
                fill_slot(snapshot, snapshot->config->profiles->pdata[i], slot, previous, reason));
    }
    advise_server(snapshot);
    if (snapshot->config->requires_dane)
        problems_add(problems, SEVERITY_ERROR, NO_DANE, snapshot->config->path);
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
    if (stamps_changed(snapshot->stamps))
        return true;
    if (terms)
        return terms->mode != MODE_PSK &&
               profile_is_outdated(snapshot, config_profile(snapshot->config, terms));
    for (unsigned i = 0; i < snapshot->materials->len; i++) {
        if (stamps_changed(((const Material *)snapshot->materials->pdata[i])->stamps))
            return true;
    }
    return stamps_changed(snapshot->tag_stamps);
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
    whole = g_variant_ref_sink(g_variant_new(EXPORT_TYPE, config_export(snapshot->config),
                                             tags_files(snapshot->tags), &materials, &slots));
    return g_variant_get_data_as_bytes(whole);
}

Snapshot *snapshot_import(GBytes *exported)
{
    g_autoptr(GVariant) whole =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(EXPORT_TYPE), exported, true));
    g_autoptr(GVariantIter) materials = NULL;
    g_autoptr(GVariantIter) slots = NULL;
    g_autoptr(GVariant) config = NULL;
    g_autoptr(GVariant) tag_files = NULL;
    g_autoptr(GPtrArray) already_reported = problems_new();
    Snapshot *snapshot = snapshot_new();
    GVariant *material;
    int index;

    g_variant_get(whole, EXPORT_TYPE, &config, &tag_files, &materials, &slots);
    snapshot->config = config_import(config);
    snapshot->tags = tags_new(tag_files, already_reported);
    while (g_variant_iter_loop(materials, "v", &material))
        g_ptr_array_add(snapshot->materials, material_import(material));
    while (g_variant_iter_next(slots, "i", &index))
        g_ptr_array_add(snapshot->slots, index < 0 ? NULL : snapshot->materials->pdata[index]);
    g_assert(snapshot->slots->len == snapshot->config->profiles->len * N_SLOTS);
    return snapshot;
}
