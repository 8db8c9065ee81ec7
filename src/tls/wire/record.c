// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads and writes DTLS headers, and puts a message together from its fragments. */
#include "tls/wire/record.h"

/* This includes the Connection ID's bit, which we never negotiate. */
#define UNIFIED_FIXED_MASK 0xf0
#define VERSION_MAJOR 0xfe
#define SEQUENCE_OFFSET 5

static bool take_unified(Cursor *rest, uint32_t first, Record *record)
{
    Cursor sequence;

    record->type = CONTENT_HIDDEN;
    record->epoch = first & 3;
    if (!cursor_take(rest, first & UNIFIED_LONG_SEQUENCE ? 2 : 1, &sequence))
        return false;
    if (first & UNIFIED_LENGTH)
        return cursor_vector(rest, 2, &record->body);
    return cursor_take(rest, rest->size, &record->body);
}

static bool take_classic(Cursor *rest, uint32_t first, Record *record)
{
    uint32_t version;
    Cursor sequence;

    record->type = first;
    return ((first >= CONTENT_CHANGE_CIPHER_SPEC && first <= CONTENT_DATA) ||
            first == CONTENT_ACK) &&
           cursor_number(rest, 2, &version) && version >> 8 == VERSION_MAJOR &&
           cursor_number(rest, 2, &record->epoch) && cursor_take(rest, 6, &sequence) &&
           cursor_vector(rest, 2, &record->body);
}

bool record_take(Cursor *datagram, Record *record)
{
    Cursor rest = *datagram;
    uint32_t first;

    if (!cursor_number(&rest, 1, &first))
        return false;
    return ((first & UNIFIED_FIXED_MASK) == UNIFIED_FIXED ? take_unified(&rest, first, record)
                                                          : take_classic(&rest, first, record)) &&
           cursor_take(datagram, datagram->size - rest.size, &record->whole);
}

void record_append_number(GByteArray *out, size_t width, uint64_t number)
{
    uint64_t big = GUINT64_TO_BE(number);

    g_byte_array_append(out, (const uint8_t *)&big + sizeof(big) - width, (unsigned)width);
}

void record_append_header(GByteArray *out, uint8_t type, uint64_t sequence, size_t body_size)
{
    record_append_number(out, 1, type);
    record_append_number(out, 2, VERSION_DTLS12);
    record_append_number(out, 2, EPOCH_PLAIN);
    record_append_number(out, 6, sequence);
    record_append_number(out, 2, body_size);
}

uint64_t record_sequence(const Record *record)
{
    uint64_t sequence = 0;

    for (size_t i = 0; i < 6; i++)
        sequence = sequence << 8 | record->whole.data[SEQUENCE_OFFSET + i];
    return sequence;
}

bool fragment_take(Cursor *body, Fragment *fragment)
{
    return cursor_number(body, 1, &fragment->type) &&
           cursor_number(body, 3, &fragment->message_size) &&
           cursor_number(body, 2, &fragment->message_seq) &&
           cursor_number(body, 3, &fragment->offset) && cursor_vector(body, 3, &fragment->data) &&
           fragment->offset + fragment->data.size <= fragment->message_size;
}

void reassembly_clear(Reassembly *reassembly)
{
    g_free(reassembly->data);
    *reassembly = (Reassembly){ 0 };
}

bool reassembly_add(Reassembly *reassembly, const Fragment *fragment)
{
    size_t size = fragment->message_size;

    if (size == 0 || size > REASSEMBLY_MAX_BYTES)
        return false;
    if (reassembly->missing == 0 || reassembly->size != size ||
        reassembly->message_seq != fragment->message_seq) {
        uint8_t *room = g_malloc0(2 * size);

        reassembly_clear(reassembly);
        *reassembly = (Reassembly){ fragment->message_seq, size, size, room, room + size };
    }
    for (size_t i = 0, at = fragment->offset; i < fragment->data.size; i++, at++) {
        reassembly->data[at] = fragment->data.data[i];
        reassembly->missing -= !reassembly->present[at];
        reassembly->present[at] = true;
    }
    return reassembly->missing == 0;
}
