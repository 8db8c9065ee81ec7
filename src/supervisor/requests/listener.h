// SPDX-License-Identifier: GPL-2.0-or-later
/* Takes requests from the kernel as soon as they come: it queues only 3 to 50. */
#pragma once

#include "supervisor/state.h"

MUST_CHECK Listener *listener_new(Supervisor *supervisor, GError **error);

/*
 * Makes a listener for another network namespace, which the caller is in. It borrows @upcall and
 * the name @netns.
 */
MUST_CHECK Listener *listener_new_in_namespace(Supervisor *supervisor, Upcall *upcall,
                                               const char *netns, GError **error);

void listener_free(Listener *listener);
