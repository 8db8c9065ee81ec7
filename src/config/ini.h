// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Splits a configuration file into its lines. The syntax is GKeyFile's, which ktls-utils reads, but
 * GKeyFile gives no line numbers and silently drops all but the last of a repeated key.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    char *path; /* This is the file that the line is in. */
    unsigned line;
    char *section;
    char *key;            /* This is NULL for the section's heading. */
    char *value;          /* This is as it was written, without the blanks around it. */
    bool is_unterminated; /* The file ends on this line, with no newline. */
} IniEntry;

/* Returns an empty array that owns its IniEntry elements. */
GPtrArray *ini_new(void);

/* An entry with a @key shares the path and the section of the one before it. */
void ini_add(GPtrArray *entries, const char *path, unsigned line, const char *section,
             const char *key, const char *value);

/* Adds to @all the lines that can be read, and an error to @problems for each other line. */
void ini_parse(GPtrArray *all, const char *path, const char *text, size_t size,
               GPtrArray *problems);

/*
 * Returns a clause to end a complaint about @text with, if its fault may be invisible; else empty.
 */
const char *ini_hint(const char *text);

/* Returns @value without the quotes around it and the comment after it, if it has either. */
char *ini_plain_value(const char *value);

/* Returns the words of @text, between blanks, commas and semicolons. */
char **ini_words(const char *text);
