// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps priorities for as long as their snapshot, since they are costly to build. */
#include "tls/session/context.h"

#include "tls/session/ciphers.h"

static void priority_free(void *priority)
{
    gnutls_priority_deinit(priority);
}

Context *context_new(Snapshot *snapshot, KeyLog keylog)
{
    Context *context = g_rc_box_new0(Context);

    context->snapshot = snapshot_ref(snapshot);
    context->priorities = g_hash_table_new_full(NULL, NULL, NULL, priority_free);
    context->keylog = keylog;
    return context;
}

static void context_clear(void *data)
{
    Context *context = data;

    g_hash_table_unref(context->priorities);
    cache_free(context->tickets);
    snapshot_unref(context->snapshot);
}

Context *context_ref(Context *context)
{
    return g_rc_box_acquire(context);
}

void context_unref(Context *context)
{
    g_rc_box_release_full(context, context_clear);
}

gnutls_priority_t context_priority(Context *context, const Profile *profile,
                                   const HandshakeParams *params, GError **error)
{
    void *key = GUINT_TO_POINTER((profile->index * 2 + params->datagram) * N_MODES + params->mode);
    gnutls_priority_t priority = g_hash_table_lookup(context->priorities, key);

    if (!priority) {
        priority = ciphers_priority_new(profile, params, error);
        if (priority)
            g_hash_table_insert(context->priorities, key, priority);
    }
    return priority;
}
