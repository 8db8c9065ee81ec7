// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Looks credentials up in a snapshot, lists the files that it rests on, and exports it for workers.
 */
#include "creds/snapshot.h"

#include "config/origin.h"
#include "config/parse.h"

#include <time.h>

/*
 * An export has the configuration, the tag files, the credentials, an index or -1 for each slot,
 * and the security level.
 */
#define EXPORT_TYPE "(vvavaiu)"

Snapshot *snapshot_new(void)
{
    Snapshot *snapshot = g_rc_box_new0(Snapshot);

    snapshot->slots = g_ptr_array_new();
    snapshot->credentials = g_ptr_array_new_with_free_func((GDestroyNotify)credential_unref);
    snapshot->expiries = g_array_new(false, true, sizeof(int64_t));
    snapshot->stamps = stamps_new();
    snapshot->other_stamps = stamps_new();
    return snapshot;
}

static void snapshot_clear(void *data)
{
    Snapshot *snapshot = data;

    g_clear_pointer(&snapshot->config, config_unref);
    g_ptr_array_unref(snapshot->slots);
    g_ptr_array_unref(snapshot->credentials);
    g_clear_pointer(&snapshot->tags, tags_unref);
    g_array_unref(snapshot->expiries);
    stamps_free(snapshot->stamps);
    stamps_free(snapshot->other_stamps);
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

Credential *snapshot_credential(const Snapshot *snapshot, const Profile *profile, Slot slot)
{
    return snapshot->slots->pdata[profile->index * N_SLOTS + slot];
}

bool snapshot_require(const Snapshot *snapshot, const Profile *profile, Slot slot, GError **error)
{
    const Credential *credential = snapshot_credential(snapshot, profile, slot);
    g_autofree char *text = NULL;

    if (!credential || credential->data)
        return true;
    text = origin_describe(snapshot->config, profile, credential->error);
    return fail(error, credential->cause, "%s", text);
}

/* Peers most likely trust the roots that this host does, in one role or the other. */
unsigned snapshot_identity_needed(const Snapshot *snapshot, const Profile *profile,
                                  const Identity *identity)
{
    const GPtrArray *all = snapshot->config->profiles;
    const Profile *profiles[] = { profile, all->pdata[ROLE_CLIENT], all->pdata[ROLE_SERVER] };
    unsigned needed = identity->length;

    for (size_t i = 0; i < G_N_ELEMENTS(profiles) && needed > 1; i++) {
        Credential *store = snapshot_credential(snapshot, profiles[i], SLOT_ANCHORS);

        needed =
            MIN(needed, identity_needed(identity, store->data ? credential_anchors(store) : NULL));
    }
    return needed;
}

char *snapshot_identity_problem(const Snapshot *snapshot, const Profile *profile,
                                const Identity *identity)
{
    int64_t now = time(NULL);

    if (validity_holds(identity->validity, now))
        return NULL;
    return identity_date_problem(identity, snapshot_identity_needed(snapshot, profile, identity),
                                 now);
}

GPtrArray *snapshot_stamps(const Snapshot *snapshot, const HandshakeParams *params)
{
    const Profile *profile =
        params && params->mode != MODE_PSK ? config_profile(snapshot->config, params) : NULL;
    GPtrArray *stamps = g_ptr_array_new();

    g_ptr_array_add(stamps, snapshot->stamps);
    for (Slot slot = 0; profile && slot < N_SLOTS; slot++) {
        const Credential *credential = snapshot_credential(snapshot, profile, slot);

        if (credential)
            g_ptr_array_add(stamps, credential->stamps);
    }
    if (params)
        return stamps;
    for (unsigned i = 0; i < snapshot->credentials->len; i++)
        g_ptr_array_add(stamps, ((const Credential *)snapshot->credentials->pdata[i])->stamps);
    g_ptr_array_add(stamps, snapshot->other_stamps);
    return stamps;
}

GBytes *snapshot_export(const Snapshot *snapshot)
{
    g_autoptr(GVariant) whole = NULL;
    GVariantBuilder credentials, slots;

    g_variant_builder_init(&credentials, G_VARIANT_TYPE("av"));
    for (unsigned i = 0; i < snapshot->credentials->len; i++)
        g_variant_builder_add(&credentials, "v",
                              credential_export(snapshot->credentials->pdata[i]));
    g_variant_builder_init(&slots, G_VARIANT_TYPE("ai"));
    for (unsigned i = 0; i < snapshot->slots->len; i++) {
        unsigned index;
        bool filled = g_ptr_array_find(snapshot->credentials, snapshot->slots->pdata[i], &index);

        g_variant_builder_add(&slots, "i", filled ? (int)index : -1);
    }
    whole = g_variant_ref_sink(g_variant_new(EXPORT_TYPE, config_export(snapshot->config),
                                             tags_files(snapshot->tags), &credentials, &slots,
                                             snapshot->security_bits));
    return g_variant_get_data_as_bytes(whole);
}

Snapshot *snapshot_import(GBytes *exported, Config *whole_config)
{
    g_autoptr(GVariant) whole =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(EXPORT_TYPE), exported, true));
    g_autoptr(GVariantIter) credentials = NULL;
    g_autoptr(GVariantIter) slots = NULL;
    g_autoptr(GVariant) config = NULL;
    g_autoptr(GVariant) tag_files = NULL;
    g_autoptr(GPtrArray) already_reported = problems_new();
    Snapshot *snapshot = snapshot_new();
    GVariant *credential;
    int index;

    g_variant_get(whole, EXPORT_TYPE, &config, &tag_files, &credentials, &slots,
                  &snapshot->security_bits);
    snapshot->config = whole_config ? config_ref(whole_config) : config_import(config);
    snapshot->tags = tags_new(tag_files, already_reported);
    while (g_variant_iter_loop(credentials, "v", &credential))
        g_ptr_array_add(snapshot->credentials, credential_import(credential));
    while (g_variant_iter_next(slots, "i", &index))
        g_ptr_array_add(snapshot->slots, index < 0 ? NULL : snapshot->credentials->pdata[index]);
    g_assert(snapshot->slots->len == snapshot->config->profiles->len * N_SLOTS);
    return snapshot;
}
