// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Daemons in several network namespaces may share the runtime directory, and these locks say who
 * has what in it. Each has a registry of its own, and one has the control socket. *@lock is -1 at
 * first; closing it gives up all claims.
 */
#pragma once

#include "base/cause.h"

#include <stdint.h>

/* @netns is the cookie of the daemon's network namespace. */
MUST_CHECK bool lock_claim_registry(int *lock, uint64_t netns, GError **error);
MUST_CHECK bool lock_claim_control(int *lock, GError **error);

/* Says that @loss follows from @error, and how to fix that. The caller frees it. */
char *lock_explain(const char *loss, const GError *error);
