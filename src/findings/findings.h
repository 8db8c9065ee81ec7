// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds the problems that loading does not show. Those are settings and credentials that load, but
 * with which handshakes will fail now or soon. The daemon and tlshd --check both get them from
 * here.
 */
#pragma once

#include "creds/snapshot.h"
#include "kernel/keyring.h"

/*
 * Adds them to the problems of @snapshot, which has just been loaded, and fills in its expiries.
 * The snapshot goes out of date when the clock passes a date that would change them. This parses
 * certificates and searches CRLs, so it belongs with the loading.
 */
void findings_add(Snapshot *snapshot);

/* Adds those that depend on the running kernel and its keys. This reads no configured file. */
void findings_add_host(const Config *config, Keyrings *keyrings, GPtrArray *problems);
