// SPDX-License-Identifier: GPL-2.0-or-later
/* Asks the running daemon, over its control socket. */
#pragma once

#include "ctl/reply.h"
#include "ipc/control.h"

/* This is the exit status when no daemon answers. */
#define EXIT_UNREACHABLE 3

/* Returns the reply, or NULL. @ids is as for control_request(). */
MUST_CHECK GVariant *daemon_ask(ControlVerb verb, const GArray *ids, GError **error);

/* This does the same. @candidate is as control.h describes it, or -1 for the daemon's own file. */
MUST_CHECK GVariant *daemon_ask_dry_run(int candidate, GError **error);
