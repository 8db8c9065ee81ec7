// SPDX-License-Identifier: GPL-2.0-or-later
/* These are the steps of tlshdctl kill that tlshdctl reconnect takes too. */
#pragma once

#include "ctl/selection.h"

/* Fails if an id matched nothing. It must not pass for done, nor let the others go first. */
MUST_CHECK bool kill_check_ids(const Invocation *invocation, const Selection *selection,
                               GError **error);

/*
 * Has the daemon close the sessions. Returns its reply, which lists "results", or NULL if none
 * came.
 */
MUST_CHECK GVariant *kill_sessions(GVariant *const *sessions, unsigned count, GError **error);

/* Prints one of those results, and returns whether its session is no more. */
bool kill_report(GVariant *result, bool quietly);
