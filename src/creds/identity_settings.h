// SPDX-License-Identifier: GPL-2.0-or-later
/* For material.c: loads a certificate and its key, each from a file or a token. */
#pragma once

#include "creds/material.h"

/* For Material.source, with no PIN in it; NULL if neither setting is given. */
char *identity_settings_source(const Profile *profile, IdentityKind kind);

/*
 * Returns the chain as a floating reference, and sets the key or token of @material. What a token
 * has said comes by way of @previous, which may be NULL.
 */
MUST_CHECK GVariant *identity_settings_load(Material *material, const Profile *profile,
                                            IdentityKind kind, const Material *previous,
                                            GError **error);

/* Adds a warning to @material if others can read its key. */
void identity_settings_warn(Material *material, const Profile *profile, IdentityKind kind);
