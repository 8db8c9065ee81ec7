// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The lines of a configuration file. The syntax is GKeyFile's, which ktls-utils reads, but GKeyFile
 * gives no line numbers and silently drops all but the last of a repeated key.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    char *path; /* This is the file that the line is in. */
    unsigned line;
    char *section;
    char *key;            /* NULL for the section's heading */
    char *value;          /* trimmed, otherwise as written */
    bool is_unterminated; /* The file ends on this line, with no newline. */
} IniEntry;

/* An array of IniEntry, which it owns. */
GPtrArray *ini_new(void);

/* An entry with a @key shares the path and the section of the one before it. */
void ini_add(GPtrArray *entries, const char *path, unsigned line, const char *section,
             const char *key, const char *value);

/* Adds to @all the lines that can be read, and an error to @problems for each other line. */
void ini_parse(GPtrArray *all, const char *path, const char *text, size_t size,
               GPtrArray *problems);

/* A clause to end a complaint about @text with, if its fault may be invisible; else empty. */
const char *ini_hint(const char *text);

/* @value without the quotes around it and the comment after it, if it has either. */
char *ini_plain_value(const char *value);

/* The words of @text, between blanks, commas and semicolons. */
char **ini_words(const char *text);
