// SPDX-License-Identifier: GPL-2.0-or-later
/* Loads one credential from its files, and falls back on the last good version. */
#pragma once

#include "creds/credential.h"

/* Returns the source of what @profile puts in @slot, or NULL if that is nothing. */
char *credential_source(const Profile *profile, Slot slot);

/*
 * Always returns a credential. If its files are broken or half written it takes over the data of
 * @previous, which may be NULL, unless that could let in a peer that the new settings would not.
 * @downloads is an array of CrlDownload for SLOT_CRL, or NULL.
 */
Credential *credential_load(const Profile *profile, Slot slot, const GPtrArray *downloads,
                            const Credential *previous);
