// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Says in words why a tunnel has no session. The kernel keeps an errno, and tlshd knows the rest.
 */
#pragma once

#include "tunnel/device.h"

/* Each is NULL if nothing has failed. The caller frees it. */
char *explain_peer(const PeerState *peer);
char *explain_listener(const TunnelState *state);
