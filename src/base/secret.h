// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A Secret holds bytes that are wiped when it is freed. A NUL follows them, so text can be read in
 * place.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    size_t size;     /* Its owner may lower this. */
    size_t capacity; /* This many bytes are wiped. */
    uint8_t data[];
} Secret;

/* Copies @data; if that is NULL the secret is @size zeroes. */
Secret *secret_new(const void *data, size_t size);
Secret *secret_copy(const Secret *secret);

/* Its time depends on their content, so it is not for anything that a peer has sent. */
bool secret_equal(const Secret *a, const Secret *b);

void secret_free(Secret *secret);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Secret, secret_free)
