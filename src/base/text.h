// SPDX-License-Identifier: GPL-2.0-or-later
/* Text for people to read. */
#pragma once

#include <glib.h>
#include <stdint.h>

/*
 * Appends @size bytes to @out as one line of printable UTF-8. Control characters, line breaks,
 * direction overrides and invalid bytes become \xNN. Escaping twice changes nothing more.
 */
void text_append_escaped(GString *out, const char *text, size_t size);
char *text_escape(const char *text, size_t size);

/* Copies @text, or nothing for NULL, into a fixed field. A cut is marked with "...". */
void text_copy(char *field, size_t size, const char *text);
#define TEXT_SET(field, text) text_copy(field, sizeof(field), text)

/* Ends a fixed field that came from another process. */
#define TEXT_TERMINATE(field) ((field)[sizeof(field) - 1] = '\0')

/* "2030-01-31 12:00:00 UTC" */
char *text_date(int64_t unix_time);

/* How many characters must be added, removed or changed to turn @a into @b, ignoring case. */
size_t text_distance(const char *a, const char *b);
