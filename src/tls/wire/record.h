// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Parses the framing of DTLS: the records in a datagram, and the fragments of handshake messages in
 * those.
 */
#pragma once

#include "base/cursor.h"
#include "tls/wire/protocol.h"

#include <glib.h>

/* These are the bits of the first byte of DTLS 1.3's unified header (RFC 9147, section 4). */
#define UNIFIED_FIXED 0x20
#define UNIFIED_LONG_SEQUENCE 0x08
#define UNIFIED_LENGTH 0x04

/* These are DTLS 1.3's epochs. */
enum {
    EPOCH_PLAIN,
    EPOCH_HANDSHAKE = 2,
    EPOCH_DATA,
    N_EPOCHS
};

/* A Record is a view of a datagram's bytes. */
typedef struct {
    Cursor whole;
    Cursor body;
    uint32_t type;
    uint32_t epoch; /* If the type is hidden, this has only the epoch's low two bits. */
} Record;

/* Takes the next record. Returns false if what is left is not one, or has a Connection ID. */
bool record_take(Cursor *datagram, Record *record);

/* Appends the header of a plaintext record. */
void record_append_header(GByteArray *out, uint8_t type, uint64_t sequence, size_t body_size);

/* Returns the number of a record whose type is not hidden. */
uint64_t record_sequence(const Record *record);

/* Appends a big-endian number of @width bytes. */
void record_append_number(GByteArray *out, size_t width, uint64_t number);

typedef struct {
    uint32_t type;
    uint32_t message_size;
    uint32_t message_seq;
    uint32_t offset;
    Cursor data;
} Fragment;

/* Takes the next fragment of a handshake record. It lies within its message. */
bool fragment_take(Cursor *body, Fragment *fragment);

/* This is one message, put together from fragments in any order. It starts out zeroed. */
typedef struct {
    uint32_t message_seq;
    size_t size;
    size_t missing;
    uint8_t *data;
    uint8_t *present; /* There is a flag for each byte. */
} Reassembly;

/* Messages must fit one record. */
#define REASSEMBLY_MAX_BYTES (RECORD_MAX_PAYLOAD - FRAGMENT_HEADER_SIZE)

/*
 * Returns true if @fragment completes the message. A fragment of another message, or any after the
 * message is complete, starts afresh.
 */
bool reassembly_add(Reassembly *reassembly, const Fragment *fragment);
void reassembly_clear(Reassembly *reassembly);
