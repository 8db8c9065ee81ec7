// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Asks a worker to recheck one live connection, and says what the answer means for that connection.
 */
#pragma once

#include "supervisor/children/child.h"
#include "supervisor/connections/registry.h"
#include "supervisor/fetching/lookups.h"

/* A worker has at most this many calls at a time. */
#define MAX_RECHECK_CALLS 16

/* Returns the section whose allow rules @connection must match, as an interned string, or NULL. */
const char *recheck_allow_list(const Config *config, const Connection *connection);

/* With @spares_unlisted, to match no allow rule is a reason to flag it and not to close it. */
void recheck_call_send(Child *worker, Lookups *lookups, const Connection *connection,
                       bool spares_unlisted);

/* Returns the answer about @cookie, or NULL if @message is anything else. */
RecheckResultBody *recheck_call_read_result(const Message *message, uint64_t cookie);

/*
 * Returns whether the connection must be closed. Otherwise the caller flags it with the result's
 * cause, if there is one.
 */
bool recheck_result_closes(const Config *config, const RecheckResultBody *result);
