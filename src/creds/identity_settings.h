// SPDX-License-Identifier: GPL-2.0-or-later
/* Loads a certificate and its key for credential_load.c. Each comes from a file or a token. */
#pragma once

#include "creds/credential.h"

/*
 * Returns the text for Credential.source, with no PIN in it. Returns NULL if neither setting is
 * given.
 */
char *identity_settings_source(const Profile *profile, IdentityKind kind);

/*
 * Returns the chain as a floating reference, and sets the key or token of @credential. What a token
 * has said comes by way of @previous, which may be NULL.
 */
MUST_CHECK GVariant *identity_settings_load(Credential *credential, const Profile *profile,
                                            IdentityKind kind, const Credential *previous,
                                            GError **error);

/* Adds a warning to @credential if others can read its key. */
void identity_settings_warn(Credential *credential, const Profile *profile, IdentityKind kind);
