// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/connections/key_updates.h"

#include "base/log.h"

#include <inttypes.h>

#define LOOK_US (2 * SEC)

/* The NFS client reads whatever arrives at once, even while no program waits for it. */
#define STALL_US (5 * SEC)

/*
 * A socket that has been seen to read this many times has had no KeyUpdate. Once is not enough:
 * the kernel can still take the record that follows one out of the receive queue.
 */
#define READS_OF_A_HEALTHY_SOCKET 3

/* Any stranger can raise the counts, so they must not fill the log. */
#define NOTICE_US (60 * SEC)

typedef struct {
    uint64_t cookie;
    uint64_t bytes_read;
    uint64_t unread_since_us; /* This is 0 if nothing was waiting at the last look. */
    unsigned reads;
    bool is_stalled;
} Suspect;

struct KeyUpdates {
    const Closer *closer;
    GHashTable *suspects; /* This maps a cookie to a Suspect, which it owns. */
    uint64_t next_look_us;
    bool is_scanning;
    TlsCounts unreported;
    uint64_t next_notice_us;
};

/* In the kernel's tree, a TCP client that uses no PSK is sunrpc. */
static bool is_nfs_client(const HandshakeInfo *info)
{
    return info->role == ROLE_CLIENT && info->mode != MODE_PSK && !info->datagram;
}

static void suspect_all(KeyUpdates *updates)
{
    g_autoptr(GPtrArray) all = registry_list(updates->closer->registry);

    for (unsigned i = 0; i < all->len; i++) {
        const Connection *connection = all->pdata[i];
        Suspect *suspect = g_hash_table_lookup(updates->suspects, &connection->ends.cookie);

        if (!is_nfs_client(&connection->handshake->info))
            continue;
        if (!suspect) {
            suspect = g_new0(Suspect, 1);
            suspect->cookie = connection->ends.cookie;
            g_hash_table_insert(updates->suspects, &suspect->cookie, suspect);
        }
        suspect->reads = 0;
    }
}

static void on_live_socket(void *owner, const LiveSocket *live)
{
    const DiagSocket *socket = live->socket;
    Suspect *suspect = g_hash_table_lookup(((KeyUpdates *)owner)->suspects, &socket->id.cookie);
    uint64_t now_us = loop_now_us();
    bool has_read;

    if (!suspect)
        return;
    has_read = socket->bytes_read != suspect->bytes_read;
    suspect->reads += has_read && suspect->bytes_read;
    suspect->bytes_read = socket->bytes_read;
    if (socket->bytes_unread == 0)
        suspect->unread_since_us = 0;
    else if (has_read || !suspect->unread_since_us)
        suspect->unread_since_us = now_us;
    suspect->is_stalled = suspect->unread_since_us && now_us - suspect->unread_since_us >= STALL_US;
}

/* Resets the connection if it has stalled. Returns whether it needs no more watching. */
static gboolean settle(void *cookie, void *data, void *owner)
{
    const Closer *closer = ((KeyUpdates *)owner)->closer;
    const Suspect *suspect = data;
    Connection *connection = registry_find(closer->registry, suspect->cookie);

    if (!connection)
        return true;
    if (!suspect->is_stalled)
        return suspect->reads >= READS_OF_A_HEALTHY_SOCKET;
    return closer_close(
        closer, connection, CAUSE_UNSUPPORTED,
        "it has stopped reading since a TLS KeyUpdate arrived, which the NFS client cannot follow. The client connects again; turn off key updates on the server");
}

static void on_scanned(void *owner, const GError *error)
{
    KeyUpdates *updates = owner;

    updates->is_scanning = false;
    g_hash_table_foreach_remove(updates->suspects, settle, updates);
}

/* A connection that the kernel drops by itself leaves no other trace of the reason. */
static void report(KeyUpdates *updates)
{
    const TlsCounts *counts = &updates->unreported;

    if ((!counts->key_updates && !counts->bad_records) || loop_now_us() < updates->next_notice_us)
        return;
    if (counts->key_updates)
        log_at(LOG_NOTICE,
               "TLS peers have sent a KeyUpdate (%" PRIu64
               " in all). An NFS or NVMe connection cannot follow one, and has to be made again",
               counts->key_updates);
    if (counts->bad_records)
        log_at(
            LOG_NOTICE,
            "The kernel could not decrypt TLS records (%" PRIu64
            " in all), and ended their connections. Either they were damaged, or a peer sent a KeyUpdate, which this kernel cannot follow",
            counts->bad_records);
    updates->unreported = (TlsCounts){ 0 };
    updates->next_notice_us = loop_now_us() + NOTICE_US;
}

void key_updates_tick(KeyUpdates *updates)
{
    static const ScanHandlers handlers = { on_live_socket, on_scanned };
    TlsCounts fresh;

    if (updates->is_scanning || loop_now_us() < updates->next_look_us)
        return;
    fresh = scanner_take_counts(updates->closer->scanner);
    if (fresh.key_updates)
        suspect_all(updates);
    /* The first look finds all since boot. A connection may still be stalled, but it is no news. */
    if (updates->next_look_us) {
        updates->unreported.key_updates += fresh.key_updates;
        updates->unreported.bad_records += fresh.bad_records;
    }
    report(updates);
    updates->next_look_us = loop_now_us() + LOOK_US;
    updates->is_scanning = g_hash_table_size(updates->suspects) > 0;
    if (updates->is_scanning)
        scanner_request(updates->closer->scanner, &handlers, updates);
}

KeyUpdates *key_updates_new(const Closer *closer)
{
    KeyUpdates *updates = g_new0(KeyUpdates, 1);

    updates->closer = closer;
    updates->suspects = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    return updates;
}

void key_updates_free(KeyUpdates *updates)
{
    if (!updates)
        return;
    scanner_cancel(updates->closer->scanner, updates);
    g_hash_table_unref(updates->suspects);
    g_free(updates);
}
