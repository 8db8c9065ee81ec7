// SPDX-License-Identifier: GPL-2.0-or-later
/* These functions handle text that people write or read. */
#pragma once

#include "base/cause.h"

#include <stdint.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Text pasted from a web page has these, and they look like blanks. */
#define NO_BREAK_SPACE "\xc2\xa0"

/*
 * Returns the text in the @size @bytes of a file: all of them, but for a byte order mark. A NUL
 * must follow them, and the result points into them. Fails, naming @path, if they are no text.
 */
MUST_CHECK char *text_of_file(const char *path, char *bytes, size_t size, GError **error);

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

/* Returns the bytes in lower-case hexadecimal. */
char *text_hex(const void *data, size_t size);

/* Returns text such as "2030-01-31 12:00:00 UTC". */
char *text_date(int64_t unix_time);
