// SPDX-License-Identifier: GPL-2.0-or-later
/* Checks the daemon's privileges, which in a container are often fewer than it expects. */
#pragma once

#include "base/cause.h"

/* Fails, naming each, if it lacks a capability without which it cannot serve. */
MUST_CHECK bool privileges_check(GError **error);

/* Logs each further privilege that it lacks, and what goes with it. */
void privileges_log_missing(void);
