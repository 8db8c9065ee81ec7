// SPDX-License-Identifier: GPL-2.0-or-later
/* For credential.c: loads a certificate and its key, each from a file or a token. */
#pragma once

#include "creds/credential.h"

/* For Credential.source, with no PIN in it; NULL if neither setting is given. */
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
