// SPDX-License-Identifier: GPL-2.0-or-later
/* Prints what a probe found, as text or JSON. */
#pragma once

#include "ctl/probe/probe.h"

void probe_print(const Probe *probe);
void probe_print_json(const Probe *probe);
