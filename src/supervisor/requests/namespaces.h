// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Serves the further network namespaces that the configuration lists. The kernel keeps requests
 * apart by namespace, so each needs sockets of its own. Those keep it alive, and so are closed as
 * soon as no listed path leads to it.
 */
#pragma once

#include "supervisor/state.h"

MUST_CHECK Namespaces *namespaces_new(Supervisor *supervisor, GError **error);
void namespaces_free(Namespaces *namespaces);

/*
 * Looks the paths up again in the background. Call it once a second. A change of mounts does too.
 */
void namespaces_tick(Namespaces *namespaces);

/* This does the same for a reload. A lookup that is already running is followed by another. */
void namespaces_refresh(Namespaces *namespaces);

/*
 * Returns whether the lookups of the last reload are worth a further wait. @namespaces may be NULL.
 */
bool namespaces_are_pending(const Namespaces *namespaces);

/* Adds an error for each listed namespace that cannot be served. @namespaces may be NULL. */
void namespaces_add_problems(const Namespaces *namespaces, GPtrArray *problems);
