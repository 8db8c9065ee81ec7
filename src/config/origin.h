// SPDX-License-Identifier: GPL-2.0-or-later
/* This says which lines, of the main file or a drop-in file, give a section its settings. */
#pragma once

#include "config/config.h"
#include "config/keys.h"

/* Returns one of the lines by which @profile names a certificate or key of its own, or NULL. */
const IniEntry *origin_own_identity(const Profile *profile);

/* Returns the last line for @key in @profile, or else the one that it inherits. It may be NULL. */
const IniEntry *origin_entry(const Profile *profile, const Key *key);

/*
 * This does the same, as an array of IniEntry, with all the lines of a repeated key. It is not for
 * rules.
 */
GPtrArray *origin_entries(const Profile *profile, const Key *key);

/*
 * Returns "FILE: [SECTION] @text". If @text is about a setting from a drop-in file, FILE is that
 * file and the line. Otherwise it is the main file.
 */
char *origin_describe(const Config *config, const Profile *profile, const char *text);
