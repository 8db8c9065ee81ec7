// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads spans of time and amounts of data, as people write them. "off" and "0" give 0. */
#pragma once

#include "base/cause.h"

#include <stdint.h>

/* Reads "15s", "24 hours" or "1h30m". */
MUST_CHECK bool units_parse_seconds(const char *text, int64_t *seconds, GError **error);

/* Reads "300GB" or "1.5T". As in systemd, a unit without a B is a power of 1024. */
MUST_CHECK bool units_parse_bytes(const char *text, uint64_t *bytes, GError **error);
