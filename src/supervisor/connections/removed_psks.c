// SPDX-License-Identifier: GPL-2.0-or-later
/* Looks for each live connection's PSK, by its identity and by the serial that it had. */
#include "supervisor/connections/removed_psks.h"

#include "base/loop.h"
#include "base/nvme_identity.h"
#include "kernel/psk_search.h"

#define LOOK_US (2 * SEC)

struct RemovedPsks {
    const Closer *closer;
    const Loader *loader;
    Keyrings *keyrings;
    uint64_t next_look_us;
    bool is_scanning;
};

/* Where the consumer names its own keyring, only the end of the key itself can be seen. */
static bool has_lost_psk(Connection *connection, int32_t found)
{
    const HandshakeInfo *info = &connection->handshake->info;
    int32_t used = (int32_t)info->local_key; /* Releases before 2.3.0 did not record it. */

    if (found && (found == used || !used)) {
        connection->psk_was_found = true;
        return false;
    }
    if (connection->psk_was_found || (info->role == ROLE_SERVER && !info->datagram))
        return true;
    return used && keyring_key_is_gone(used);
}

/* Returns an array of Connection, which it does not own. */
static GPtrArray *find_orphans(const RemovedPsks *removed)
{
    const PskSearch search = { removed->keyrings, removed->loader->snapshot->config->keyrings, 0 };
    g_autoptr(GPtrArray) all = registry_list(removed->closer->registry);
    g_autoptr(GHashTable) found = g_hash_table_new(g_str_hash, g_str_equal);
    GPtrArray *orphans = g_ptr_array_new();

    for (unsigned i = 0; i < all->len; i++) {
        Connection *connection = all->pdata[i];
        char *identity = (char *)connection->handshake->info.text[SESSION_IDENTITY];

        if (connection->handshake->info.mode != MODE_PSK ||
            nvme_identity_parse(identity).is_generated || connection->unreachable_since_us)
            continue;
        /* To find no keyring at all is our own trouble, and says nothing of any key. */
        if (g_hash_table_size(found) == 0 && !psk_search_has_keyring(&search))
            break;
        if (!g_hash_table_contains(found, identity))
            g_hash_table_insert(found, identity,
                                GINT_TO_POINTER(psk_search_find(&search, identity)));
        if (has_lost_psk(connection, GPOINTER_TO_INT(g_hash_table_lookup(found, identity))))
            g_ptr_array_add(orphans, connection);
    }
    return orphans;
}

static void on_scanned(void *owner, const GError *error)
{
    RemovedPsks *removed = owner;
    g_autoptr(GPtrArray) orphans = find_orphans(removed);

    removed->is_scanning = false;
    for (unsigned i = 0; i < orphans->len; i++) {
        Connection *connection = orphans->pdata[i];

        /* One that stays open is flagged, and the next look tries again. */
        if (connection->socket.cookie && !connection->misses)
            closer_close(
                removed->closer, connection, CAUSE_PSK_UNKNOWN,
                "its PSK has been removed or replaced, and [authenticate] has close_removed_psk");
    }
}

void removed_psks_tick(RemovedPsks *removed)
{
    static const ScanHandlers handlers = { NULL, on_scanned };
    g_autoptr(GPtrArray) orphans = NULL;

    if (!removed->loader->snapshot->config->close_removed_psk || removed->is_scanning ||
        loop_now_us() < removed->next_look_us)
        return;
    removed->next_look_us = loop_now_us() + LOOK_US;
    orphans = find_orphans(removed);
    removed->is_scanning = orphans->len > 0;
    if (removed->is_scanning)
        scanner_request(removed->closer->scanner, &handlers, removed);
}

RemovedPsks *removed_psks_new(const Closer *closer, const Loader *loader, Keyrings *keyrings)
{
    RemovedPsks *removed = g_new(RemovedPsks, 1);

    *removed = (RemovedPsks){ closer, loader, .keyrings = keyrings };
    return removed;
}

void removed_psks_free(RemovedPsks *removed)
{
    if (!removed)
        return;
    scanner_cancel(removed->closer->scanner, removed);
    g_free(removed);
}
