// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A tag is a name for the certificates that pass a list of filters. The files are in ktls-utils'
 * format.
 */
#pragma once

#include "policy/facts.h"

/* This limit is for the filters and tags of all files together. */
#define TAGS_MAX_DEFINITIONS 2000
#define TAGS_MAX_CONDITIONS 64 /* This limit is for one tag. */

#define TAG_FILES_TYPE "a(ayay)" /* This holds each file's path and content. */

/* A set of tags never changes, and is reference counted. */
typedef struct Tags Tags;

/*
 * Takes @files if it is floating. Always returns a set: what is wrong is left out of it, and added
 * to @problems as an error. What is only doubtful stays in, with a warning.
 */
Tags *tags_new(GVariant *files, GPtrArray *problems);
Tags *tags_ref(Tags *tags);
void tags_unref(Tags *tags);

/* Returns what @tags was made from. */
GVariant *tags_files(const Tags *tags);

unsigned tags_count(const Tags *tags);

/* Returns the names of the tags that the certificate in @facts has, sorted. */
char **tags_match(const Tags *tags, const Facts *facts);

bool tags_contain(const Tags *tags, const char *name);

/* Fails if the tag @name, in @now, looks like the first half of a file. See config/changes.h. */
MUST_CHECK bool tags_look_finished(const Tags *was, const Tags *now, const char *name,
                                   GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tags, tags_unref)
