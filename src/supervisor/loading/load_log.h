// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes the log lines about a load. */
#pragma once

#include "creds/snapshot.h"

/* Logs each of @problems that is not among those @known, which may be NULL. */
void load_log_problems(const GPtrArray *problems, const GPtrArray *known);

/* Logs the new problems of @next, and what was loaded. @previous is NULL at the start. */
void load_log_snapshot(const Snapshot *previous, const Snapshot *next, LoadReason reason);
