// SPDX-License-Identifier: GPL-2.0-or-later
/* Tags: names for the certificates that pass a list of filters, in ktls-utils' file format. */
#pragma once

#include "policy/facts.h"

#define TAGS_MAX_DEFINITIONS 2000 /* filters and tags, in all files together */
#define TAGS_MAX_CONDITIONS 64    /* in one tag */

#define TAG_FILES_TYPE "a(ayay)" /* each file's path and content */

/* Reference counted and constant. */
typedef struct Tags Tags;

/*
 * Takes @files if it is floating. Always returns a set: what is wrong is left out of it, and added
 * to @problems as an error. What is only doubtful stays in, with a warning.
 */
Tags *tags_new(GVariant *files, GPtrArray *problems);
Tags *tags_ref(Tags *tags);
void tags_unref(Tags *tags);

/* What @tags was made from. */
GVariant *tags_files(const Tags *tags);

unsigned tags_count(const Tags *tags);

/* The names of the tags that the certificate in @facts has, sorted. */
char **tags_match(const Tags *tags, const Facts *facts);

bool tags_contain(const Tags *tags, const char *name);

/* Fails if the tag @name, in @now, looks like the first half of a file. See config/changes.h. */
MUST_CHECK bool tags_look_finished(const Tags *was, const Tags *now, const char *name,
                                   GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tags, tags_unref)
