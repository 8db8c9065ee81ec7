// SPDX-License-Identifier: GPL-2.0-or-later
/* Allocates secrets, and wipes them. */
#include "base/secret.h"

#include <string.h>

Secret *secret_new(const void *data, size_t size)
{
    Secret *secret = g_malloc0(sizeof(Secret) + size + 1);

    secret->size = secret->capacity = size;
    if (data)
        memcpy(secret->data, data, size);
    return secret;
}

Secret *secret_copy(const Secret *secret)
{
    return secret ? secret_new(secret->data, secret->size) : NULL;
}

void secret_free(Secret *secret)
{
    if (!secret)
        return;
    explicit_bzero(secret->data, secret->capacity);
    g_free(secret);
}

bool secret_equal(const Secret *a, const Secret *b)
{
    return a->size == b->size && memcmp(a->data, b->data, a->size) == 0;
}
