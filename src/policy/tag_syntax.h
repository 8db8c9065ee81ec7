// SPDX-License-Identifier: GPL-2.0-or-later
/* The YAML of one tag file, read into definitions that have yet to be checked. */
#pragma once

#include "base/cause.h"

typedef struct {
    bool is_tag; /* else a filter */
    char *name;
    unsigned line;
    char *type;
    char *pattern;
    char **list; /* a filter's purposes, or a tag's filters */
} Definition;

/* An array of Definition, which it owns. Errors start with "@path:line: ". */
MUST_CHECK GPtrArray *tag_syntax_parse(const char *path, GBytes *text, GError **error);
