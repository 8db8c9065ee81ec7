// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds what is wrong with files that each load, but do not work together or at this time. */
#pragma once

#include "creds/snapshot.h"

#define ADVICE_CLIENT_ON_SYSTEM_TRUST                                                              \
    "%s: [%s] has no x509.truststore, so NFS mounts trust every public CA in the system's store, and no other; name your own CA"

/* Adds it to the problems of @snapshot, whose slots are all filled. */
void advice_add(Snapshot *snapshot);

/* Adds @warnings about a section. */
void advice_add_warnings(Snapshot *snapshot, const Profile *profile, const GPtrArray *warnings);
