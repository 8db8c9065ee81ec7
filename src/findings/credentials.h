// SPDX-License-Identifier: GPL-2.0-or-later
/* Faults in credentials that load, but that peers will refuse now or soon. */
#pragma once

#include "creds/snapshot.h"

/* Adds them to the snapshot's problems, and fills in its expiries. */
void credentials_check(const Snapshot *snapshot);
