// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the connections whose turn has come, and resets the most urgent of them. */
#include "supervisor/connections/renewer.h"

#include "base/loop.h"
#include "base/text.h"
#include "creds/certificate.h"
#include "creds/chain.h"
#include "supervisor/connections/limits.h"

#include <inttypes.h>

#define JITTER 0.1
#define MAX_RESETS_PER_TICK 20

/* The next tick, and the scan after it, may come this much later. */
#define LOOKAHEAD_S 1.5

/* Counting bytes takes a scan of all sockets. None is needed while even this could not reach a
 * limit. */
#define FASTEST_BYTES_PER_S 25e9

/*
 * An NVMe host takes 10 seconds by default to connect again, and its other paths must carry the I/O
 * meanwhile. They are spared until shortly after that, or for the longer time if it stays away.
 */
#define PATH_AWAY_US (30 * SEC)
#define PATH_SETTLE_US (2 * SEC)

#define SUCCESSOR_RETRY_US (5 * SEC)
#define RETRY_US (60 * SEC)

struct Renewer {
    const Closer *closer;
    const Loader *loader;
    Keyrings *keyrings;
    uint64_t seed;
    bool is_scanning;
    GArray *due;        /* These are the Due of the scan under way. */
    GHashTable *spared; /* This maps a role and PSK identity to the uint64_t time until which it is
                           spared. */
};

typedef struct {
    uint64_t cookie;
    Limit limit;
    double urgency; /* This is how much of the limit has been used. */
} Due;

static bool has_limit(const Profile *profile)
{
    return profile->max_age_s || profile->max_bytes || profile->reconnect_before_expiry_s;
}

static const Profile *profile_of(const Renewer *renewer, Connection *connection)
{
    const Config *config = renewer->loader->snapshot->config;

    if (connection->profile_generation != renewer->loader->generation) {
        HandshakeParams params = connection_params(connection);

        connection->profile = config_profile(config, &params)->index;
        connection->profile_generation = renewer->loader->generation;
    }
    return config->profiles->pdata[connection->profile];
}

/* Returns the fraction of a limit after which @connection is renewed. */
static double share_of(const Renewer *renewer, const Connection *connection)
{
    const uint64_t *cookie = &connection->ends.cookie;

    return 1 - JITTER *
                   format_checksum((Cursor){ (const uint8_t *)cookie, sizeof(*cookie) },
                                   renewer->seed) /
                   UINT32_MAX;
}

static double age_s(const Connection *connection)
{
    return (double)limits_age_us(connection) / SEC;
}

static bool is_old(const Renewer *renewer, const Connection *connection, const Profile *profile)
{
    double limit_s = (double)profile->max_age_s;

    return limit_s > 0 &&
           age_s(connection) >=
               MAX(limit_s * share_of(renewer, connection) - LOOKAHEAD_S, limit_s / 2);
}

static double seconds_since_measured(const Connection *connection)
{
    return (double)((int64_t)loop_now_us() - connection->measured_us) / SEC;
}

/* Returns whether it reaches its share of tls.max_bytes if it carries @more. */
static bool would_be_full(const Renewer *renewer, const Connection *connection,
                          const Profile *profile, double more)
{
    return profile->max_bytes && (double)connection->bytes + more >=
                                     (double)profile->max_bytes * share_of(renewer, connection);
}

static bool is_later(Validity validity, int64_t expires)
{
    return validity.until > expires && validity_holds(validity, time(NULL));
}

static bool keyring_has_successor(const Renewer *renewer, const HandshakeInfo *info)
{
    g_autoptr(GPtrArray) certificates = NULL;
    g_autoptr(Secret) content = NULL;

    keyrings_get(renewer->keyrings, KEYRING_NFS);
    for (char **name = renewer->loader->snapshot->config->keyrings; *name; name++)
        keyrings_get(renewer->keyrings, *name);
    content = keyring_read((int32_t)info->local_key, KEYRING_USER_KEY_MAX, NULL, NULL);
    certificates = content ? chain_read_certificates(content, NULL) : NULL;
    return certificates && !X509_check_ca(certificates->pdata[0]) &&
           is_later(certificate_validity(certificates->pdata[0]), info->local_expires);
}

/* Returns whether a new handshake would show a certificate that lasts longer. */
static bool has_successor(const Renewer *renewer, const Connection *connection)
{
    const Snapshot *snapshot = renewer->loader->snapshot;
    const HandshakeInfo *info = &connection->handshake->info;
    HandshakeParams params = connection_params(connection);
    const Profile *profile =
        config_identity_profile(snapshot->config, &params, info->text[SESSION_SERVER_NAME]);
    Credential *credential;
    const Identity *identity;

    if (info->local_key)
        return keyring_has_successor(renewer, info);
    credential = info->local_kind < N_IDENTITIES
                     ? snapshot_credential(snapshot, profile, SLOT_IDENTITY + info->local_kind)
                     : NULL;
    identity = credential && credential->data ? credential_identity(credential, NULL) : NULL;
    return identity &&
           is_later(certificate_validity(identity->certificates->pdata[0]), info->local_expires);
}

static bool needs_new_certificate(const Renewer *renewer, Connection *connection,
                                  const Profile *profile)
{
    int64_t expires = connection->handshake->info.local_expires;

    if (!profile->reconnect_before_expiry_s || !expires ||
        loop_now_us() < connection->successor_after_us ||
        (double)(expires - time(NULL)) >
            (double)profile->reconnect_before_expiry_s * share_of(renewer, connection))
        return false;
    if (has_successor(renewer, connection))
        return true;
    connection->successor_after_us = loop_now_us() + SUCCESSOR_RETRY_US;
    return false;
}

/* Nothing makes a DTLS session again, and kdtls updates its own keys. */
static bool can_be_renewed(const Connection *connection)
{
    return !connection->handshake->info.datagram && !connection->unreachable_since_us &&
           loop_now_us() >= connection->renew_after_us;
}

static void on_live_socket(void *owner, const LiveSocket *live)
{
    Renewer *renewer = owner;
    Connection *connection = live->connection;
    Due due = { .cookie = live->socket->id.cookie };
    const Profile *profile;
    double rate;

    if (!connection || !can_be_renewed(connection))
        return;
    profile = profile_of(renewer, connection);
    rate = ((double)limits_bytes(live->socket) - (double)connection->bytes) /
           MAX(seconds_since_measured(connection), 1);
    connection->bytes = limits_bytes(live->socket);
    connection->measured_us = (int64_t)loop_now_us();

    if (would_be_full(renewer, connection, profile, rate * LOOKAHEAD_S))
        due = (Due){ due.cookie, LIMIT_BYTES,
                     (double)connection->bytes / (double)profile->max_bytes };
    else if (is_old(renewer, connection, profile))
        due = (Due){ due.cookie, LIMIT_AGE, age_s(connection) / (double)profile->max_age_s };
    else if (needs_new_certificate(renewer, connection, profile))
        due.limit = LIMIT_CERTIFICATE;
    if (due.limit != LIMIT_NONE)
        g_array_append_val(renewer->due, due);
}

/* All paths between an NVMe host and a subsystem, and all their queues, have one PSK identity. */
static char *subsystem_of(const Connection *connection)
{
    const HandshakeInfo *info = &connection->handshake->info;

    if (info->mode == MODE_PSK)
        return g_strconcat(role_name(info->role), info->text[SESSION_IDENTITY], NULL);
    return NULL;
}

void renewer_note_connection(Renewer *renewer, const Connection *connection)
{
    g_autofree char *subsystem =
        g_hash_table_size(renewer->spared) > 0 ? subsystem_of(connection) : NULL;
    uint64_t *until_us = subsystem ? g_hash_table_lookup(renewer->spared, subsystem) : NULL;

    if (until_us)
        *until_us = loop_now_us() + PATH_SETTLE_US;
}

static char *explain(const Connection *connection, const Profile *profile, Limit limit)
{
    g_autofree char *date = NULL;

    if (limit == LIMIT_BYTES)
        return g_strdup_printf("it has carried %" PRIu64
                               " bytes under one key, and [%s] tls.max_bytes is %" PRIu64,
                               connection->bytes, profile->section, profile->max_bytes);
    if (limit == LIMIT_AGE)
        return g_strdup_printf("its keys are %.0f s old, and [%s] tls.max_age is %" PRId64 " s",
                               age_s(connection), profile->section, profile->max_age_s);
    date = text_date(connection->handshake->info.local_expires);
    return g_strdup_printf(
        "the certificate that we showed expires on %s, and a newer one is loaded", date);
}

/* Returns whether the connection was reset. */
static bool renew(Renewer *renewer, const Due *due)
{
    Connection *connection = registry_find(renewer->closer->registry, due->cookie);
    g_autofree char *subsystem = connection ? subsystem_of(connection) : NULL;
    g_autofree char *detail = NULL;
    uint64_t until_us = loop_now_us() + PATH_AWAY_US;

    if (!connection || (subsystem && g_hash_table_contains(renewer->spared, subsystem)))
        return false;
    detail = explain(connection, profile_of(renewer, connection), due->limit);
    if (!closer_renew(renewer->closer, connection, due->limit, detail)) {
        connection->renew_after_us = loop_now_us() + RETRY_US;
        return false;
    }
    if (subsystem)
        g_hash_table_insert(renewer->spared, g_steal_pointer(&subsystem),
                            g_memdup2(&until_us, sizeof(until_us)));
    return true;
}

static int compare_most_urgent_first(const void *first, const void *second)
{
    double a = ((const Due *)first)->urgency, b = ((const Due *)second)->urgency;

    return (a < b) - (a > b);
}

/* Closing sockets during the scan would make it skip others. */
static void on_scanned(void *owner, const GError *error)
{
    Renewer *renewer = owner;
    unsigned resets = 0;

    g_array_sort(renewer->due, compare_most_urgent_first);
    for (unsigned i = 0; i < renewer->due->len && resets < MAX_RESETS_PER_TICK; i++)
        resets += renew(renewer, &g_array_index(renewer->due, Due, i));
    g_array_set_size(renewer->due, 0);
    renewer->is_scanning = false;
}

static bool any_may_be_due(const Renewer *renewer)
{
    g_autoptr(GPtrArray) all = registry_list(renewer->closer->registry);

    for (unsigned i = 0; i < all->len; i++) {
        Connection *connection = all->pdata[i];
        const Profile *profile = profile_of(renewer, connection);
        double most = FASTEST_BYTES_PER_S * (seconds_since_measured(connection) + LOOKAHEAD_S);

        if (has_limit(profile) && can_be_renewed(connection) &&
            (would_be_full(renewer, connection, profile, most) ||
             is_old(renewer, connection, profile) ||
             needs_new_certificate(renewer, connection, profile)))
            return true;
    }
    return false;
}

static gboolean has_ended(void *subsystem, void *until_us, void *unused)
{
    return loop_now_us() >= *(const uint64_t *)until_us;
}

void renewer_tick(Renewer *renewer)
{
    static const ScanHandlers handlers = { on_live_socket, on_scanned };
    const GPtrArray *profiles = renewer->loader->snapshot->config->profiles;
    bool any_limit = false;

    g_hash_table_foreach_remove(renewer->spared, has_ended, NULL);
    for (unsigned i = 0; i < profiles->len; i++)
        any_limit |= has_limit(profiles->pdata[i]);
    if (!any_limit || renewer->is_scanning || !any_may_be_due(renewer))
        return;
    renewer->is_scanning = true;
    scanner_request(renewer->closer->scanner, &handlers, renewer);
}

Renewer *renewer_new(const Closer *closer, const Loader *loader, Keyrings *keyrings)
{
    Renewer *renewer = g_new0(Renewer, 1);

    renewer->closer = closer;
    renewer->loader = loader;
    renewer->keyrings = keyrings;
    renewer->seed = g_random_int();
    renewer->due = g_array_new(false, false, sizeof(Due));
    renewer->spared = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return renewer;
}

void renewer_free(Renewer *renewer)
{
    if (!renewer)
        return;
    scanner_cancel(renewer->closer->scanner, renewer);
    g_array_unref(renewer->due);
    g_hash_table_unref(renewer->spared);
    g_free(renewer);
}
