// SPDX-License-Identifier: GPL-2.0-or-later
/* The one log record that each handshake gets. tlshd(8) lists its fields, which are an interface.
 */
#pragma once

#include "base/handshake.h"
#include "supervisor/supervisor.h"

Reporter *reporter_new(void);
void reporter_free(Reporter *reporter);

void reporter_handshake(Reporter *reporter, const Terms *terms, const Outcome *outcome,
                        uint64_t duration_us);

/* Once a second: says how many failures were held back, when their period ends. */
void reporter_tend(Reporter *reporter);
