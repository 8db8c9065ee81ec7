// SPDX-License-Identifier: GPL-2.0-or-later
/* What the daemon does for status, sessions, kill and reload. tlshdctl(8) has the replies. */
#pragma once

#include "supervisor/control/server.h"

/* A ControlHandler, whose owner is the Supervisor. */
void commands_begin(void *owner, ControlClient *client, ControlVerb verb, const GArray *ids);
