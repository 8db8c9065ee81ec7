// SPDX-License-Identifier: GPL-2.0-or-later
/* A probe has a signer process of its own, which also keeps a token's module out of the probe. */
#pragma once

#include "ctl/probe/probe.h"

/* Starts a process that will sign once, and leaves in the snapshot only what a worker would get. */
MUST_CHECK bool probe_part_with_keys(Probe *probe, GError **error);
extern const SessionHooks probe_hooks;

/* Gives up root, the file system and all but a few system calls. */
MUST_CHECK bool probe_confine(GError **error);
