// SPDX-License-Identifier: GPL-2.0-or-later
/* Closing and flagging live connections, and the log records that say so; see tlshd(8). */
#pragma once

#include "supervisor/registry.h"
#include "supervisor/supervisor.h"

/* Sets the flag, or clears it for CAUSE_NONE. Only a change is logged. */
void closing_flag(Connection *connection, Cause cause, const char *detail);

/* Closes @connection for @cause, and frees it. False if it is still in the registry. */
MUST_CHECK bool closing_refuse(Supervisor *supervisor, Connection *connection, Cause cause,
                               const char *detail);

/* Closes a connection, which need not be ours, because the process @asker has asked. */
MUST_CHECK bool closing_kill(Supervisor *supervisor, uint64_t netns, const SocketId *id,
                             const char *asker, GError **error);
