// SPDX-License-Identifier: GPL-2.0-or-later
#include "check/trials.h"

#include "check/trial.h"
#include "config/keys.h"
#include "config/origin.h"
#include "tls/session/ciphers.h"

typedef struct {
    const Snapshot *snapshot;
    TrialRig *rig;
    GHashTable *seen; /* Sections that are alike in all that a trial uses get one between them. */
    unsigned succeeded[N_ROLES][N_MODES];
} Trials;

/* Returns the section's tls.* lines, with those that it inherits. */
static char *settings_of(const Profile *profile)
{
    GString *text = g_string_new("");

    for (const Key *key = config_keys; key->name; key++) {
        const IniEntry *entry = origin_entry(profile, key);

        if (entry && g_str_has_prefix(key->name, "tls."))
            g_string_append_printf(text, "%s = %s\n", key->name, entry->value);
    }
    return g_string_free(text, false);
}

/* A section that has none is reported already, or is meant for another mode. */
static bool has_algorithms(const Profile *profile, Mode mode)
{
    gnutls_priority_t priority = ciphers_priority_new(
        profile, &(HandshakeParams){ .role = profile->role, .mode = mode }, NULL);

    if (!priority)
        return false;
    gnutls_priority_deinit(priority);
    return mode != MODE_PSK || ciphers_allow_psk(profile, GNUTLS_MAC_SHA256, NULL);
}

static void try_mode(Trials *trials, const Profile *profile, Mode mode, Credential *identity,
                     IdentityKind kind)
{
    g_autofree char *settings = settings_of(profile);
    const Trial trial = { profile->role, mode, settings, identity, kind };
    g_autoptr(GError) error = NULL;

    if (!trial_rig_works(trials->rig) ||
        !g_hash_table_add(trials->seen, g_strdup_printf("%u %u %p %s", profile->role, mode,
                                                        (void *)identity, settings)) ||
        !has_algorithms(profile, mode))
        return;
    if (trial_run(trials->rig, &trial, &error))
        trials->succeeded[profile->role][mode]++;
    else
        problems_add(trials->snapshot->problems, PROBLEM_TRIAL_FAILED,
                     "%s: [%s] a trial handshake (%s%s%s) failed: %s",
                     trials->snapshot->config->path, profile->section, mode_name(mode),
                     identity ? ", " : "", identity ? identity->source : "", error->message);
}

static void try_profile(Trials *trials, const Profile *profile)
{
    /* PSKs need no settings, so any host may be using them. */
    try_mode(trials, profile, MODE_PSK, NULL, 0);
    if (profile->role == ROLE_CLIENT && profile->truststore)
        try_mode(trials, profile, MODE_UNAUTH, NULL, 0);
    for (IdentityKind kind = 0; kind < N_IDENTITIES; kind++) {
        Credential *identity = snapshot_credential(trials->snapshot, profile, SLOT_IDENTITY + kind);

        /* An identity whose key is on a token has no key here. */
        if (!identity || !identity->data || !identity->key)
            continue;
        if (profile->role == ROLE_SERVER)
            try_mode(trials, profile, MODE_UNAUTH, identity, kind);
        try_mode(trials, profile, MODE_X509, identity, kind);
    }
}

static char *summarize(const Trials *trials)
{
    g_autoptr(GString) list = g_string_new("");

    for (Role role = 0; role < N_ROLES; role++) {
        for (Mode mode = 0; mode < N_MODES; mode++) {
            if (trials->succeeded[role][mode] > 0)
                g_string_append_printf(list, "%s%u %s %s", list->len ? ", " : "",
                                       trials->succeeded[role][mode], role_name(role),
                                       mode_name(mode));
        }
    }
    return g_strconcat("trial handshakes that succeeded: ", list->len ? list->str : "none", NULL);
}

void trials_run(const Snapshot *snapshot, GPtrArray *notes)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(TrialRig) rig = trial_rig_new(snapshot, &error);
    Trials trials = { .snapshot = snapshot, .rig = rig, .seen = seen };

    if (!rig) {
        problems_add(snapshot->problems, PROBLEM_TRIAL_FAILED, "no trial handshake can be made: %s",
                     error->message);
        return;
    }
    for (unsigned i = 0; i < snapshot->config->profiles->len; i++)
        try_profile(&trials, snapshot->config->profiles->pdata[i]);
    g_ptr_array_add(notes, summarize(&trials));
}
