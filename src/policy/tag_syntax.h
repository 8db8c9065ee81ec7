// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads the YAML of one tag file into definitions, which have yet to be checked. */
#pragma once

#include "base/cause.h"

typedef struct {
    bool is_tag; /* If this is false, it is a filter. */
    char *name;
    unsigned line;
    char *type;
    char *pattern;
    char **list; /* These are a filter's purposes, or a tag's filters. */
} Definition;

/* Returns an array of Definition, which it owns. Errors start with "@path:line: ". */
MUST_CHECK GPtrArray *tag_syntax_parse(const char *path, GBytes *text, GError **error);
