// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/connections/connections.h"

#include "base/log.h"
#include "base/runtime.h"
#include "kernel/socket.h"
#include "supervisor/connections/ocsp_repeats.h"
#include "supervisor/lock.h"

#include <inttypes.h>
#include <time.h>

static void open_registry(Connections *connections, uint64_t netns, int *lock)
{
    g_autofree char *name = g_strdup_printf("connections-%" PRIu64, netns);
    g_autofree char *path = runtime_path(name);
    g_autoptr(GError) error = NULL;

    if (!lock_claim_registry(lock, netns, &error)) {
        connections->save_error =
            lock_explain("Connections cannot be revoked after a restart", error);
        problem_log(PROBLEM_REGISTRY_UNSAVED, connections->save_error);
    }
    connections->registry = registry_new(error ? NULL : path);
}

static void probe_kernel(Connections *connections, Diag *diag)
{
    if (!diag_probe_list(diag, &connections->list_error))
        connections->close_error = g_error_copy(connections->list_error);
    if (connections->close_error || !diag_probe_destroy(diag, &connections->close_error)) {
        g_autofree char *text =
            g_strdup_printf(CONNECTIONS_CANNOT_CLOSE, connections->close_error->message);

        problem_log(PROBLEM_CANNOT_CLOSE, text);
    }
}

Connections *connections_new(Spawner *spawner, const Loader *loader, Lookups *lookups,
                             Keyrings *keyrings, Stats *stats, int *lock, GError **error)
{
    g_autoptr(Diag) diag = diag_open(error);
    Connections *connections;

    if (!diag)
        return NULL;
    connections = g_new0(Connections, 1);
    connections->loader = loader;
    connections->lookups = lookups;
    probe_kernel(connections, diag);
    open_registry(connections, diag_netns(diag), lock);
    connections->scanner = scanner_new(spawner->loop, connections->registry, error);
    if (!connections->scanner) {
        connections_free(connections);
        return NULL;
    }
    scanner_add_namespace(connections->scanner, g_steal_pointer(&diag), NULL);
    connections->closer = (Closer){ connections->registry, connections->scanner, stats };
    connections->rechecker = rechecker_new(spawner, loader, lookups, &connections->closer);
    connections->key_updates = key_updates_new(&connections->closer);
    connections->renewer = renewer_new(&connections->closer, loader, keyrings);
    connections->removed_psks = removed_psks_new(&connections->closer, loader, keyrings);
    return connections;
}

void connections_free(Connections *connections)
{
    if (!connections)
        return;
    removed_psks_free(connections->removed_psks);
    renewer_free(connections->renewer);
    key_updates_free(connections->key_updates);
    rechecker_free(connections->rechecker);
    scanner_free(connections->scanner);
    registry_free(connections->registry);
    g_free(connections->save_error);
    g_clear_error(&connections->list_error);
    g_clear_error(&connections->close_error);
    g_free(connections);
}

void connections_tick(Connections *connections)
{
    registry_tidy(connections->registry);
    scanner_tick(connections->scanner);
    ocsp_repeats_tick(connections->registry, connections->lookups,
                      connections->loader->snapshot->config);
    rechecker_tick(connections->rechecker);
    key_updates_tick(connections->key_updates);
    renewer_tick(connections->renewer);
    removed_psks_tick(connections->removed_psks);
}

Connection *connections_record(Connections *connections, int fd, const HandshakeParams *params,
                               const Message *result, int32_t key)
{
    const ResultBody *body = result->body;
    const Outcome *outcome = &body->outcome;
    const ConnectionEnds ends = {
        socket_cookie(fd), socket_netns_cookie(fd), time(NULL), params->peer, params->local,
    };
    HandshakeInfo info = {
        .role = params->role,
        .mode = params->mode,
        .datagram = params->datagram,
        .expires = body->expires,
        .peer_name = params->peer_name,
        .chain = { result->tail, result->tail_size },
        .local_expires = MAX(body->local_expires, 0),
        .local_kind = body->local_kind % N_IDENTITIES,
        .local_key = (uint32_t)key,
        .by_dane = outcome->by_dane,
    };
    Connection *connection;

    for (SessionField i = 0; i < N_SESSION_FIELDS; i++)
        info.text[i] = outcome_field(outcome, i);
    connection = registry_add(connections->registry, &ends, &info);
    connection->expires = body->expires;
    connection->notice = body->notice;
    connection->ocsp = body->ocsp;
    connection->stapled_until = MAX(body->stapled_until, 0);
    renewer_note_connection(connections->renewer, connection);
    return connection;
}
