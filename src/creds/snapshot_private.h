// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Workers must not see this part of a snapshot: the whole configuration, keys, tokens, stamps and
 * problems. It passes between the supervisor and the loader, beside snapshot_export().
 */
#pragma once

#include "creds/snapshot.h"

void snapshot_private_pack(const Snapshot *snapshot, Secret **pack);

/*
 * Joins the two parts again, or returns NULL if they are malformed. Where @current, which may be
 * NULL, has made the same request of a token, the new snapshot shares that and its latest answer.
 */
Snapshot *snapshot_private_unpack(GBytes *exported, Unpack *unpack, const Snapshot *current);
