// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The part of a snapshot that workers must not see: the whole configuration, keys, tokens, stamps
 * and problems. It passes between the supervisor and the loader, beside snapshot_export().
 */
#pragma once

#include "creds/snapshot.h"

void snapshot_private_pack(const Snapshot *snapshot, Secret **pack);

/*
 * Joins the two parts again, or returns NULL if they are malformed. Where @current, which may be
 * NULL, has put the same question to a token, the new snapshot shares that and its latest answer.
 */
Snapshot *snapshot_private_unpack(GBytes *exported, Unpack *unpack, const Snapshot *current);
