// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A pack is a series of values for another process, which reads them back in the same order. Unlike
 * a GVariant, a pack leaves no copy of its content behind, so it may hold keys.
 */
#pragma once

#include "base/cursor.h"
#include "base/secret.h"

/* These append to *@pack, which starts as NULL. */
void pack_number(Secret **pack, uint64_t number);
void pack_bytes(Secret **pack, const void *data, size_t size);
void pack_text(Secret **pack, const char *text); /* It may be NULL. */

/* Past the end, or at anything malformed, every read gives zero or nothing and sets is_broken. */
typedef struct {
    Cursor rest;
    bool is_broken;
} Unpack;

uint64_t unpack_number(Unpack *unpack);

/* Reads a number, which must be less than @limit. */
uint64_t unpack_below(Unpack *unpack, uint64_t limit);

/* Returns how many items follow. There cannot be more of them than bytes. */
unsigned unpack_count(Unpack *unpack);

/* These point into the pack. Only unpack_optional_text() can return NULL. */
Cursor unpack_bytes(Unpack *unpack);
const char *unpack_text(Unpack *unpack);
const char *unpack_optional_text(Unpack *unpack);

/* Copies bytes that must number exactly @size. */
void unpack_into(Unpack *unpack, void *out, size_t size);
