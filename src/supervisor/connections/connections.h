// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Sets up and drives all that looks after connections once they are made. None of it is a reason
 * not to serve, so what this host cannot provide is logged and done without.
 */
#pragma once

#include "supervisor/connections/key_updates.h"
#include "supervisor/connections/rechecker.h"
#include "supervisor/connections/removed_psks.h"
#include "supervisor/connections/renewer.h"

#define CONNECTIONS_CANNOT_CLOSE "Revoked peers keep their live connections, because %s"

typedef struct Connections {
    const Loader *loader;
    Lookups *lookups;
    Registry *registry;
    Scanner *scanner;
    Closer closer;
    Rechecker *rechecker;
    KeyUpdates *key_updates;
    Renewer *renewer;
    RemovedPsks *removed_psks;
    char *save_error;    /* This says why the registry has no file, or is NULL. */
    GError *list_error;  /* This says why the kernel cannot list connections, or is NULL. */
    GError *close_error; /* This says why it cannot close them, or is NULL. */
} Connections;

/* @lock is as in lock.h. */
MUST_CHECK Connections *connections_new(Spawner *spawner, const Loader *loader, Lookups *lookups,
                                        Keyrings *keyrings, Stats *stats, int *lock,
                                        GError **error);
void connections_free(Connections *connections);

/* Call this once a second. */
void connections_tick(Connections *connections);

/*
 * Enters the connection on @fd, given its worker's MESSAGE_RESULT. @key is HandshakeInfo.local_key.
 */
Connection *connections_record(Connections *connections, int fd, const HandshakeParams *params,
                               const Message *result, int32_t key);
