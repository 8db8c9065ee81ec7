// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Repeats the OCSP queries for the peers of live connections. When an answer changes, the
 * connection becomes due for the rechecker, whose worker verifies the response.
 */
#pragma once

#include "supervisor/connections/registry.h"
#include "supervisor/fetching/lookups.h"

/* Call it once a second. */
void ocsp_repeats_tick(const Registry *registry, Lookups *lookups, const Config *config);
