// SPDX-License-Identifier: GPL-2.0-or-later
/* Loads the configuration, its tags and its materials, and decides what a reload keeps. */
#include "config/changes.h"
#include "creds/advice.h"
#include "creds/crypto_policy.h"
#include "creds/snapshot.h"
#include "creds/tag_files.h"

static Config *read_config(const char *path, LoadReason reason, Stamps *stamps, GPtrArray *problems)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Secret) file = NULL;

    if (!path && !file_is_absent(SNAPSHOT_OLD_PATH)) {
        path = SNAPSHOT_OLD_PATH;
    } else if (!path) {
        stamps_add(stamps, SNAPSHOT_OLD_PATH);
        path = SNAPSHOT_DEFAULT_PATH;
    }
    file = file_read(path, CONFIG_MAX_BYTES, stamps, &error);
    if (!file) {
        problems_add(problems, PROBLEM_CONFIG_UNREADABLE, "%s", error->message);
        return NULL;
    }
    if (reason == LOAD_CHECK)
        return config_parse_anyway(path, (const char *)file->data, file->size, problems);
    return config_parse(path, (const char *)file->data, file->size, problems);
}

static bool awaits_reload(const Snapshot *next, const Snapshot *previous)
{
    const char *what = NULL;

    if (previous->config->auto_reload && next->config->auto_reload)
        return false;
    if (changes_exist(previous->config, next->config))
        what = "its settings have";
    else if (!g_variant_equal(tags_files(previous->tags), tags_files(next->tags)))
        what = "a tag file has";
    if (what)
        problems_add(next->problems, PROBLEM_CONFIG_AWAITS_RELOAD,
                     "%s: %s changed, and auto_reload = no makes that wait for a reload",
                     next->config->path, what);
    return what != NULL;
}

/* Whether the files of @next apply with no reload. One that is still being written is no error. */
static bool applies_by_itself(const Snapshot *next, const Snapshot *previous)
{
    g_autoptr(GPtrArray) tag_rules = config_tag_rules(next->config);
    g_autoptr(GError) error = NULL;

    if (stamps_half_written(next->stamps) ||
        (tag_rules->len > 0 && stamps_half_written(next->tag_stamps)) ||
        awaits_reload(next, previous))
        return false;
    if (changes_look_finished(previous->config, next->config, &error) &&
        tag_files_look_finished(next->config, previous->tags, next->tags, &error))
        return true;
    problems_add(next->problems, PROBLEM_CONFIG_HELD_BACK, "%s", error->message);
    return false;
}

/* Rules name tags, so the two are taken together or not at all. */
static bool load_policy(Snapshot *snapshot, const Snapshot *previous, LoadReason reason)
{
    bool usable;

    if (!snapshot->config)
        return false;
    snapshot->tags = tag_files_load(snapshot->config, snapshot->stamps, snapshot->tag_stamps,
                                    &usable, snapshot->problems);
    if (reason == LOAD_CHECK)
        return true;
    return usable &&
           (!previous || reason != LOAD_AUTOMATIC || applies_by_itself(snapshot, previous));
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

static void report(Snapshot *snapshot, const Profile *profile, const Material *material)
{
    if (material->error && !material_awaits_token(material))
        problems_add(snapshot->problems, PROBLEM_FILE_UNUSABLE, "%s: [%s] %s; %s",
                     snapshot->config->path, profile->section, material->error,
                     material->data ? "the last good version stays in use"
                                    : "handshakes that need it are refused");
    advice_add_warnings(snapshot, profile, material->warnings);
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
static Material *renew(const Snapshot *snapshot, const Profile *profile, Slot slot,
                       const char *source, const Snapshot *previous, LoadReason reason)
{
    Material *own = predecessor(previous, profile, slot), *same = find_source(previous, source);
    Material *material;

    if (same && same != own && !is_shareable(same, slot))
        same = NULL;
    if (same && reason == LOAD_AUTOMATIC && !stamps_want_retry(same->stamps) &&
        !stamps_changed(same->stamps))
        return material_ref(same);
    material = material_load(profile, slot, same ? same : own);
    if (same && reason == LOAD_AUTOMATIC && slot == SLOT_CRL)
        material_keep_newer_crls(material, same,
                                 snapshot_material(snapshot, profile, SLOT_ANCHORS));
    return material;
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

    material = renew(snapshot, profile, slot, source, previous, reason);
    g_ptr_array_add(snapshot->materials, material);
    report(snapshot, profile, material);
    return material;
}

/* Only a reload reads the system's crypto policy again, so what was wrong with it still is. */
static void keep_crypto_policy(Snapshot *snapshot, const Snapshot *previous)
{
    snapshot->security_bits = previous->security_bits;
    for (unsigned i = 0; i < previous->problems->len; i++) {
        const Problem *problem = previous->problems->pdata[i];

        if (problem->kind == PROBLEM_CRYPTO_POLICY_UNKNOWN)
            problems_add(snapshot->problems, problem->kind, "%s", problem->text);
    }
}

/* Takes @begun, which has its problems, and its configuration if that parses. */
static Snapshot *complete(Snapshot *begun, const Snapshot *previous, LoadReason reason)
{
    g_autoptr(Snapshot) snapshot = begun;

    if (!load_policy(snapshot, previous, reason)) {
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
    if (reason == LOAD_AUTOMATIC)
        keep_crypto_policy(snapshot, previous);
    else
        snapshot->security_bits = crypto_policy_security_bits(snapshot->problems);
    advice_add(snapshot);
    return g_steal_pointer(&snapshot);
}

Snapshot *snapshot_load(const char *path, const Snapshot *previous, LoadReason reason,
                        GPtrArray *problems)
{
    Snapshot *snapshot = snapshot_new();

    snapshot->problems = g_ptr_array_ref(problems);
    snapshot->config = read_config(path, reason, snapshot->stamps, problems);
    return complete(snapshot, previous, reason);
}

Snapshot *snapshot_load_text(const char *name, const char *text, size_t size,
                             const Snapshot *previous, GPtrArray *problems)
{
    Snapshot *snapshot = snapshot_new();

    snapshot->problems = g_ptr_array_ref(problems);
    snapshot->config = config_parse(name, text, size, problems);
    return complete(snapshot, previous, LOAD_REQUESTED);
}

Snapshot *snapshot_load_once(const char *path, GError **error)
{
    g_autoptr(GPtrArray) problems = problems_new();
    Snapshot *snapshot = snapshot_load(path, NULL, LOAD_REQUESTED, problems);

    for (unsigned i = 0; !snapshot && i < problems->len; i++) {
        const Problem *problem = problems->pdata[i];

        if (problem->severity == SEVERITY_ERROR)
            return reject_null(error, "%s", problem->text);
    }
    return snapshot;
}
