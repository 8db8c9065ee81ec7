// SPDX-License-Identifier: GPL-2.0-or-later
/* A number takes eight bytes. Bytes follow their count, and a text includes its NUL. */
#include "base/pack.h"

#include <string.h>

static void append(Secret **pack, const void *data, size_t size)
{
    size_t used = *pack ? (*pack)->size : 0;

    if (!*pack || size > (*pack)->capacity - used) {
        Secret *larger = secret_new(NULL, 2 * (used + size));

        if (*pack)
            memcpy(larger->data, (*pack)->data, used);
        secret_free(*pack);
        *pack = larger;
    }
    if (size > 0)
        memcpy((*pack)->data + used, data, size);
    (*pack)->size = used + size;
}

void pack_number(Secret **pack, uint64_t number)
{
    append(pack, &number, sizeof(number));
}

void pack_bytes(Secret **pack, const void *data, size_t size)
{
    pack_number(pack, size);
    append(pack, data, size);
}

void pack_text(Secret **pack, const char *text)
{
    pack_bytes(pack, text, text ? strlen(text) + 1 : 0);
}

static Cursor take(Unpack *unpack, size_t size)
{
    Cursor bytes = { NULL, 0 };

    unpack->is_broken = unpack->is_broken || !cursor_take(&unpack->rest, size, &bytes);
    return bytes;
}

uint64_t unpack_number(Unpack *unpack)
{
    uint64_t number = 0;
    Cursor bytes = take(unpack, sizeof(number));

    if (bytes.size > 0)
        memcpy(&number, bytes.data, sizeof(number));
    return number;
}

uint64_t unpack_below(Unpack *unpack, uint64_t limit)
{
    uint64_t number = unpack_number(unpack);

    unpack->is_broken |= number >= limit;
    return unpack->is_broken ? 0 : number;
}

unsigned unpack_count(Unpack *unpack)
{
    return (unsigned)unpack_below(unpack, MIN(unpack->rest.size, G_MAXUINT));
}

Cursor unpack_bytes(Unpack *unpack)
{
    return take(unpack, unpack_count(unpack));
}

const char *unpack_optional_text(Unpack *unpack)
{
    Cursor bytes = unpack_bytes(unpack);

    unpack->is_broken |= bytes.size > 0 && bytes.data[bytes.size - 1] != '\0';
    return bytes.size > 0 && !unpack->is_broken ? (const char *)bytes.data : NULL;
}

const char *unpack_text(Unpack *unpack)
{
    const char *text = unpack_optional_text(unpack);

    unpack->is_broken |= !text;
    return text ? text : "";
}

void unpack_into(Unpack *unpack, void *out, size_t size)
{
    Cursor bytes = unpack_bytes(unpack);

    unpack->is_broken |= bytes.size != size;
    if (unpack->is_broken)
        memset(out, 0, size);
    else
        memcpy(out, bytes.data, size);
}
