// SPDX-License-Identifier: GPL-2.0-or-later
/* Chooses the PSK for a probe from the keyrings, since there is no kernel consumer to name one. */
#pragma once

#include "ctl/probe/probe.h"

/* Sets the PSK. @wanted is a key's serial, its identity, a subsystem's NQN, or NULL for any. */
MUST_CHECK bool probe_find_psk(Probe *probe, const char *wanted, GError **error);
