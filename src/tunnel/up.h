// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * These are the commands kdtls-tunnel up and down. The program "ip" makes the device, its addresses
 * and its routes.
 */
#pragma once

#include "tunnel/settings.h"

/* Makes the tunnel, or changes it to @settings. Sessions with peers that stay are kept. */
MUST_CHECK bool tunnel_up(const char *name, const TunnelSettings *settings, bool waits,
                          GError **error);
MUST_CHECK bool tunnel_down(const char *name, GError **error);
