// SPDX-License-Identifier: GPL-2.0-or-later
/* Takes requests from the kernel as soon as they come: it queues only 3 to 50. */
#pragma once

#include "supervisor/supervisor.h"

MUST_CHECK Listener *listener_new(Supervisor *supervisor, GError **error);
void listener_free(Listener *listener);
