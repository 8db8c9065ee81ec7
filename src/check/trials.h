// SPDX-License-Identifier: GPL-2.0-or-later
/* This says which trial handshakes a configuration calls for. trial.h says how one is made. */
#pragma once

#include "creds/snapshot.h"

/*
 * Makes them all. Adds the failures to the snapshot's problems, and lines about the rest to @notes.
 */
void trials_run(const Snapshot *snapshot, GPtrArray *notes);
