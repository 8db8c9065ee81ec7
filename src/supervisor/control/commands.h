// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Carries out the commands status, sessions, kill and reload in the daemon. tlshdctl(8) describes
 * the replies.
 */
#pragma once

#include "supervisor/control/server.h"

/* This is a ControlHandler, whose owner is the Supervisor. */
void commands_begin(void *owner, ControlClient *client, ControlVerb verb, const GArray *ids);
