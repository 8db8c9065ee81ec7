// SPDX-License-Identifier: GPL-2.0-or-later
/* This is the command kdtls-tunnel show. */
#pragma once

#include "base/cause.h"

/* Prints the tunnel @name or, if that is NULL, all tunnels. */
MUST_CHECK bool show_tunnels(const char *name, bool as_json, GError **error);
