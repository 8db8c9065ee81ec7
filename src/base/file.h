// SPDX-License-Identifier: GPL-2.0-or-later
/* Reading the administrator's files, and noticing when they change. */
#pragma once

#include "base/cause.h"
#include "base/secret.h"

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

/* What some paths looked like, through any symbolic links, when they were read. */
typedef struct Stamps Stamps;

Stamps *stamps_new(void);
void stamps_free(Stamps *stamps);

/* Records @path as it is now, which may be missing. */
void stamps_add(Stamps *stamps, const char *path);

/* Makes stamps_changed() true, for a change that no file shows. */
void stamps_expire(Stamps *stamps);

/* Makes it true once the clock has crossed @unix_time, which it can do backwards when it is set. */
void stamps_expire_at(Stamps *stamps, int64_t unix_time);

/* Whether reading the paths again could give something else. Costs one stat() each. */
bool stamps_changed(const Stamps *stamps);

/* Whether a program was in the middle of writing a file when file_read() read it. */
bool stamps_half_written(const Stamps *stamps);

/*
 * Reads a regular file of at most @limit bytes, and records it in @stamps even on failure. The
 * result is a Secret because any file may turn out to hold a key. Errors start with the path.
 */
MUST_CHECK Secret *file_read(const char *path, size_t limit, Stamps *stamps, GError **error);

/* The sorted names in a directory of at most @limit entries. It is recorded in @stamps likewise. */
MUST_CHECK GPtrArray *file_list(const char *path, unsigned limit, Stamps *stamps, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stamps, stamps_free)
