// SPDX-License-Identifier: GPL-2.0-or-later
/* Loads the configuration, its tags and its credentials, and decides what a reload keeps. */
#include "config/changes.h"
#include "config/origin.h"
#include "config/parse.h"
#include "creds/advice.h"
#include "creds/config_files.h"
#include "creds/credential_load.h"
#include "creds/crl_urls.h"
#include "creds/crypto_policy.h"
#include "creds/snapshot.h"
#include "creds/tag_files.h"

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
                     "%s: %s changed, and with auto_reload = no the change waits for a reload",
                     next->config->path, what);
    return what != NULL;
}

/*
 * Returns whether the files of @next apply with no reload. One that is still being written is no
 * error.
 */
static bool applies_by_itself(const Snapshot *next, const Snapshot *previous)
{
    g_autoptr(GPtrArray) tag_rules = config_tag_rules(next->config);
    g_autoptr(GError) error = NULL;

    if (stamps_half_written(next->stamps) ||
        (tag_rules->len > 0 && stamps_half_written(next->other_stamps)) ||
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
    snapshot->tags = tag_files_load(snapshot->config, snapshot->stamps, snapshot->other_stamps,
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

/* Returns what @previous has in the same slot of the section with the same name. */
static Credential *predecessor(const Snapshot *previous, const Profile *profile, Slot slot)
{
    const Profile *old = previous ? config_find_profile(previous->config, profile->section) : NULL;

    return old ? snapshot_credential(previous, old, slot) : NULL;
}

static Credential *find_source(const Snapshot *snapshot, const char *source)
{
    for (unsigned i = 0; snapshot && i < snapshot->credentials->len; i++) {
        Credential *credential = snapshot->credentials->pdata[i];

        if (g_str_equal(credential->source, source))
            return credential;
    }
    return NULL;
}

static void report(Snapshot *snapshot, const Profile *profile, const Credential *credential)
{
    g_autoptr(GPtrArray) problems = problems_new();

    if (credential->error && !credential_awaits_token(credential) &&
        !credential_awaits_download(credential))
        problems_add(problems, PROBLEM_FILE_UNUSABLE, "%s; %s", credential->error,
                     credential_fallback_text(credential));
    problems_extend(problems, credential->warnings);
    advice_add_warnings(snapshot, profile, problems);
}

/* Returns whether a peer section has what its role has in @slot. */
static bool inherits(const Profile *profile, Slot slot, const char *source)
{
    g_autofree char *roles = profile->parent ? credential_source(profile->parent, slot) : NULL;

    return g_strcmp0(roles, source) == 0;
}

/*
 * A section whose files are broken falls back on its own last good identity, and never on another
 * section's.
 */
static bool is_shareable(const Credential *credential, Slot slot)
{
    return !credential->error || slot < SLOT_IDENTITY;
}

/*
 * Returns whether @credential has read the files of all @downloads, which change with the
 * certificates.
 */
static bool has_downloads(const Credential *credential, const GPtrArray *downloads)
{
    for (unsigned i = 0; downloads && i < downloads->len; i++) {
        if (!stamps_have(credential->stamps, ((const CrlDownload *)downloads->pdata[i])->path))
            return false;
    }
    return true;
}

/* Loads @source, or shares what @previous has of it if no file has changed. */
static Credential *renew(const Snapshot *snapshot, const Profile *profile, Slot slot,
                         const char *source, const Snapshot *previous, LoadReason reason)
{
    Credential *own = predecessor(previous, profile, slot), *same = find_source(previous, source);
    g_autoptr(GPtrArray) downloads = slot == SLOT_CRL ? crl_urls_list(snapshot, profile) : NULL;
    Credential *credential;

    if (same && same != own && !is_shareable(same, slot))
        same = NULL;
    if (same && reason == LOAD_AUTOMATIC && !stamps_want_retry(same->stamps) &&
        !stamps_changed(same->stamps) && has_downloads(same, downloads))
        return credential_ref(same);
    credential = credential_load(profile, slot, downloads, same ? same : own);
    if (same && reason == LOAD_AUTOMATIC && slot == SLOT_CRL)
        credential_keep_newer_crls(credential, same,
                                   snapshot_credential(snapshot, profile, SLOT_ANCHORS));
    return credential;
}

/* Sections with equal settings share one credential. It belongs to @snapshot. */
static Credential *fill_slot(Snapshot *snapshot, const Profile *profile, Slot slot,
                             const Snapshot *previous, LoadReason reason)
{
    g_autofree char *source = credential_source(profile, slot);
    Credential *credential;

    if (!source)
        return NULL;
    if (inherits(profile, slot, source))
        return snapshot_credential(snapshot, profile->parent, slot);
    credential = find_source(snapshot, source);
    if (credential && is_shareable(credential, slot))
        return credential;

    credential = renew(snapshot, profile, slot, source, previous, reason);
    g_ptr_array_add(snapshot->credentials, credential);
    report(snapshot, profile, credential);
    return credential;
}

/* The CRLs come last, since the certificates may say where they are. */
static void fill_slots(Snapshot *snapshot, const Profile *profile, const Snapshot *previous,
                       LoadReason reason)
{
    void **slots = &snapshot->slots->pdata[(size_t)profile->index * N_SLOTS];

    for (Slot slot = 0; slot < N_SLOTS; slot++) {
        if (slot != SLOT_CRL)
            slots[slot] = fill_slot(snapshot, profile, slot, previous, reason);
    }
    slots[SLOT_CRL] = fill_slot(snapshot, profile, SLOT_CRL, previous, reason);
}

/* Only a reload reads the system's crypto policy again, so other loads keep its problems. */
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

    g_ptr_array_set_size(snapshot->slots, (int)snapshot->config->profiles->len * N_SLOTS);
    for (unsigned i = 0; i < snapshot->config->profiles->len; i++)
        fill_slots(snapshot, snapshot->config->profiles->pdata[i], previous, reason);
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
    snapshot->config = config_files_read(snapshot, path, NULL, reason);
    return complete(snapshot, previous, reason);
}

Snapshot *snapshot_load_candidate(const ConfigFile *candidate, const Snapshot *previous,
                                  GPtrArray *problems)
{
    Snapshot *snapshot = snapshot_new();

    snapshot->problems = g_ptr_array_ref(problems);
    snapshot->config =
        config_files_read(snapshot, previous->config->path, candidate, LOAD_REQUESTED);
    return complete(snapshot, previous, LOAD_REQUESTED);
}

Snapshot *snapshot_load_once(const char *path, GError **error)
{
    g_autoptr(GPtrArray) problems = problems_new();
    Snapshot *snapshot = snapshot_load(path, NULL, LOAD_REQUESTED, problems);

    if (snapshot)
        return snapshot;
    return config_error_null(error, "%s", problems_first_error(problems));
}
