// SPDX-License-Identifier: GPL-2.0-or-later
/* What is wrong with files that each load, but do not do their job together or at this time. */
#pragma once

#include "creds/snapshot.h"

/* Adds it to the problems of @snapshot, whose slots are all filled. */
void advice_add(Snapshot *snapshot, LoadReason reason);

/* Adds @warnings about a section. */
void advice_add_warnings(Snapshot *snapshot, const Profile *profile, const GPtrArray *warnings);
