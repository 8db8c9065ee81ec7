// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Works out how old a live connection's keys are, how much they have protected, and whether that is
 * too much.
 */
#pragma once

#include "config/config.h"
#include "supervisor/connections/scanner.h"
#include "supervisor/stats.h"

/* Setting the date back makes no key younger, and a suspended machine's keys age too. */
int64_t limits_age_us(const Connection *connection);

/* Each direction has a key of its own, so the busier one counts. */
uint64_t limits_bytes(const DiagSocket *socket);

/* Returns the limit that a TCP connection has passed, or LIMIT_NONE. */
Limit limits_passed(const Config *config, const LiveSocket *live);
