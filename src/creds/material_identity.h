// SPDX-License-Identifier: GPL-2.0-or-later
/* For material.c: loads a certificate and its key, each from a file or a token. */
#pragma once

#include "creds/material.h"

char *material_identity_source(const Profile *profile, IdentityKind kind);

/*
 * Returns the chain as a floating reference, and sets the key or token of @material. What a token
 * has said comes by way of @previous, which may be NULL.
 */
MUST_CHECK GVariant *material_load_identity(Material *material, const Profile *profile,
                                            IdentityKind kind, const Material *previous,
                                            GError **error);

void material_warn_about_identity(Material *material, const Profile *profile, IdentityKind kind);
