// SPDX-License-Identifier: GPL-2.0-or-later
/* These functions read the administrator's files. */
#pragma once

#include "base/cause.h"
#include "base/stamps.h"

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

/*
 * Reads a regular file of at most @limit bytes, and records it in @stamps even on failure. The
 * result is a Secret because any file may turn out to hold a key. Errors start with the path.
 */
MUST_CHECK Secret *file_read(const char *path, size_t limit, Stamps *stamps, GError **error);

/*
 * Returns the sorted names in a directory of at most @limit entries. It is recorded in @stamps
 * likewise.
 */
MUST_CHECK GPtrArray *file_list(const char *path, unsigned limit, Stamps *stamps, GError **error);

/*
 * Fails as the two functions above do if @path must not be touched. Call it before a library reads
 * the file.
 */
MUST_CHECK bool file_check_obstacle(const char *path, GError **error);

/* Returns whether nothing is at @path, as opposed to something that cannot be reached. */
bool file_is_absent(const char *path);
