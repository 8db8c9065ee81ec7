// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A Cursor is the one way to read bytes from the wire. A read past the end fails and consumes
 * nothing.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const uint8_t *data;
    size_t size;
} Cursor;

static inline bool cursor_take(Cursor *cursor, size_t size, Cursor *out)
{
    if (size > cursor->size)
        return false;
    *out = (Cursor){ cursor->data, size };
    cursor->data += size;
    cursor->size -= size;
    return true;
}

/* Reads a big-endian number of @width bytes, at most four. */
static inline bool cursor_number(Cursor *cursor, size_t width, uint32_t *out)
{
    Cursor bytes;

    if (!cursor_take(cursor, width, &bytes))
        return false;
    *out = 0;
    for (size_t i = 0; i < width; i++)
        *out = *out << 8 | bytes.data[i];
    return true;
}

/* Reads a TLS vector: a length of @width bytes, and then that many bytes. */
static inline bool cursor_vector(Cursor *cursor, size_t width, Cursor *out)
{
    Cursor rest = *cursor;
    uint32_t size;

    if (!cursor_number(&rest, width, &size) || !cursor_take(&rest, size, out))
        return false;
    *cursor = rest;
    return true;
}
