// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Holds live connections to the configuration as it is now. Whenever that changes, or a chain runs
 * out, a worker that faces no peer judges what the registry has stored. A connection whose peer is
 * revoked or denied is closed; one that a new handshake would refuse for any other reason is
 * flagged. A connection stays due until a verdict on it has come, whatever happens to the worker.
 */
#pragma once

#include "supervisor/registry.h"
#include "supervisor/supervisor.h"

Revoker *revoker_new(Supervisor *supervisor);
void revoker_free(Revoker *revoker);

/* Notes that @connection was judged under the store's @generation, some time after @asked_us. */
void revoker_note_judged(Connection *connection, uint64_t generation, uint64_t asked_us);

/* Once a second, and when there is news: sets to work if any connection is due. */
void revoker_tend(Revoker *revoker);

/* How many connections are due. */
unsigned revoker_backlog(const Revoker *revoker);

/* Calls @done, perhaps at once, when none is due. */
void revoker_await(Revoker *revoker, void (*done)(void *owner), void *owner);
void revoker_cancel(Revoker *revoker, void *owner);
