// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Describes the daemon's state for tlshdctl status. The names appear in its JSON, so they must not
 * change.
 */
#pragma once

#include "ipc/control.h"
#include "supervisor/control/health.h"

void status_describe(Supervisor *supervisor, const ScanTotals *totals, GVariantBuilder *dict);

/* Lists @problems. Returns how many are errors. */
unsigned status_list_problems(GVariantBuilder *list, const GPtrArray *problems);

/* Lists what is wrong after a reload. Returns how many are errors. */
unsigned status_list_reload_problems(Supervisor *supervisor, GVariantBuilder *list);

/* Adds a Unix time, or null for 0. */
void status_add_time(GVariantBuilder *dict, const char *name, int64_t time);
