// SPDX-License-Identifier: GPL-2.0-or-later
/* What the daemon has been granted, which in a container is often less than it expects. */
#pragma once

#include "base/cause.h"

/* Fails, naming each, if it lacks a capability without which it cannot serve. */
MUST_CHECK bool privileges_check(GError **error);

/* Logs each further privilege that it lacks, and what goes with it. */
void privileges_log_missing(void);
