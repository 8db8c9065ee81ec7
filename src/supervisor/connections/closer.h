// SPDX-License-Identifier: GPL-2.0-or-later
/* Closes and flags live connections, and writes the log records that say so; see tlshd(8). */
#pragma once

#include "supervisor/connections/scanner.h"
#include "supervisor/stats.h"

/* It owns none of these. */
typedef struct {
    Registry *registry;
    Scanner *scanner;
    Stats *stats;
} Closer;

/* Sets the flag, or clears it for CAUSE_NONE. Only a change is logged. */
void closer_flag(Connection *connection, Cause cause, const char *detail);

/* Closes @connection for @cause, and frees it. Returns false if it is still in the registry. */
bool closer_close(const Closer *closer, Connection *connection, Cause cause, const char *detail);

/* Closes a connection, which need not be ours, because the process @asker has asked. */
MUST_CHECK bool closer_kill(const Closer *closer, uint64_t netns, const SocketId *id,
                            const char *asker, GError **error);

/*
 * Resets @connection so that it is made again, and frees it. Returns false if it is still in the
 * registry.
 */
MUST_CHECK bool closer_renew(const Closer *closer, Connection *connection, Limit limit,
                             const char *detail);
