// SPDX-License-Identifier: GPL-2.0-or-later
/* Splits bytes into parts and joins them again. Each part gives the size of the whole. */
#include "ipc/parcel.h"

#include "base/file.h"

#include <string.h>

#define MAX_BYTES (256 * MIB)

void parcel_send(const Secret *bytes, void (*send)(void *to, const Message *part), void *to)
{
    PartBody body = { bytes->size };

    for (size_t done = 0; done < bytes->size; done += MESSAGE_MAX_PART)
        send(to, &(Message){ MESSAGE_PART, &body, bytes->data + done,
                             MIN(bytes->size - done, MESSAGE_MAX_PART), -1 });
}

bool parcel_add(Secret **parcel, const Message *part)
{
    uint64_t whole = ((const PartBody *)part->body)->whole_size;

    if (!*parcel && whole <= MAX_BYTES) {
        *parcel = secret_new(NULL, whole);
        (*parcel)->size = 0;
    }
    if (!*parcel || part->tail_size > (*parcel)->capacity - (*parcel)->size)
        return false;
    memcpy((*parcel)->data + (*parcel)->size, part->tail, part->tail_size);
    (*parcel)->size += part->tail_size;
    return true;
}
