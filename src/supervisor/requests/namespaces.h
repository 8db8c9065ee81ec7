// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The further network namespaces that the configuration lists. The kernel keeps requests apart by
 * namespace, so each needs sockets of its own. Those keep it alive, and so are closed as soon as no
 * listed path leads to it.
 */
#pragma once

#include "supervisor/state.h"

MUST_CHECK Namespaces *namespaces_new(Supervisor *supervisor, GError **error);
void namespaces_free(Namespaces *namespaces);

/* Brings them in step with the paths. Call it once a second; a change of mounts does so itself. */
void namespaces_tend(Namespaces *namespaces);

/* Adds an error for each listed namespace that cannot be served. @namespaces may be NULL. */
void namespaces_add_problems(const Namespaces *namespaces, GPtrArray *problems);
