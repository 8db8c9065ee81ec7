// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Checks the live connections against the current configuration. A worker that faces no peer judges
 * what the registry has stored. That happens when the configuration, a trust store, a CRL or an
 * OCSP status changes, when a chain expires or the clock is set, and otherwise once an hour.
 *
 * A connection whose peer is revoked or denied is closed. One that a new handshake would refuse for
 * another reason is flagged, or closed if close_flagged is set and the peer is at fault. If the
 * worker dies, the check is repeated. After MAX_CRASHES deaths the connection is flagged, and tried
 * again a minute later.
 */
#pragma once

#include "supervisor/children/child.h"
#include "supervisor/connections/closer.h"
#include "supervisor/fetching/lookups.h"
#include "supervisor/loading/loader.h"

typedef struct Rechecker Rechecker;

/* It works on the registry and the scanner of @closer. */
Rechecker *rechecker_new(Spawner *spawner, const Loader *loader, Lookups *lookups,
                         const Closer *closer);
void rechecker_free(Rechecker *rechecker);

/* Notes that @connection was judged under the loader's @generation, some time after @asked_us. */
void rechecker_note_judged(Connection *connection, uint64_t generation, uint64_t asked_us,
                           IssuerSet issuers);

/*
 * Call this when a reload has taken effect. A reload confirms each section's allow rules, so that
 * they close the connections that they exclude. Unconfirmed rules only flag those connections.
 */
void rechecker_note_reload(Rechecker *rechecker);

/*
 * Starts a round of checks if any connection is due. Call it once a second, and after any change.
 */
void rechecker_tick(Rechecker *rechecker);

/* Returns how many connections are due. */
unsigned rechecker_backlog(const Rechecker *rechecker);

/* Returns whether its workers keep failing to start, or to give any verdict. */
bool rechecker_is_failing(const Rechecker *rechecker);

/* Calls @done, perhaps at once, when none is due. */
void rechecker_await(Rechecker *rechecker, void (*done)(void *owner), void *owner);
void rechecker_cancel(Rechecker *rechecker, void *owner);
