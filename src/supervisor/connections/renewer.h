// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Nothing in Linux changes the keys of a TLS connection on TCP. So when its section says that they
 * are old enough or have carried enough, we reset the connection, and NFS or NVMe makes a new one.
 *
 * Each connection's turn comes at a point of its own in the last tenth before the limit, so those
 * that were made together drift apart. Only so many are reset in a second, and only one path of an
 * NVMe subsystem at a time.
 */
#pragma once

#include "kernel/keyring.h"
#include "supervisor/connections/closer.h"
#include "supervisor/loading/loader.h"

typedef struct Renewer Renewer;

/* It works on the registry and the scanner of @closer. */
Renewer *renewer_new(const Closer *closer, const Loader *loader, Keyrings *keyrings);
void renewer_free(Renewer *renewer);

/* Call it once a second. */
void renewer_tick(Renewer *renewer);

/* Call it for each new connection. */
void renewer_note_connection(Renewer *renewer, const Connection *connection);
