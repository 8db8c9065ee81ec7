// SPDX-License-Identifier: GPL-2.0-or-later
/* What the daemon does for each request on the control socket. tlshdctl(8) describes the replies.
 */
#pragma once

#include "supervisor/control.h"

/* Replies to @caller, now or later. */
void answers_begin(Supervisor *supervisor, Caller *caller, ControlVerb verb, const GArray *ids);
