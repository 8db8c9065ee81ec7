// SPDX-License-Identifier: GPL-2.0-or-later
/* The framing of DTLS: records in a datagram, and the fragments of handshake messages in those. */
#pragma once

#include "base/cursor.h"
#include "tls/wire/protocol.h"

#include <glib.h>

/* The first byte of DTLS 1.3's unified header (RFC 9147, section 4). */
#define UNIFIED_FIXED 0x20
#define UNIFIED_LONG_SEQUENCE 0x08
#define UNIFIED_LENGTH 0x04

/* DTLS 1.3's epochs. */
enum {
    EPOCH_PLAIN,
    EPOCH_HANDSHAKE = 2,
    EPOCH_DATA,
    N_EPOCHS
};

/* A view of a datagram's bytes. */
typedef struct {
    Cursor whole;
    Cursor body;
    uint32_t type;
    uint32_t epoch; /* its low two bits if the type is hidden */
} Record;

/* Takes the next record. False if what is left is not one, or has a Connection ID. */
bool record_take(Cursor *datagram, Record *record);

/* Appends the header of a plaintext record. */
void record_append_header(GByteArray *out, uint8_t type, uint64_t sequence, size_t body_size);

/* The number of a record whose type is not hidden. */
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

/* One message, put together from fragments in any order. Starts out zeroed. */
typedef struct {
    uint32_t message_seq;
    size_t size;
    size_t missing;
    uint8_t *data;
    uint8_t *present; /* a flag for each byte */
} Reassembly;

/* Messages must fit one record. */
#define REASSEMBLY_MAX_BYTES (RECORD_MAX_PAYLOAD - FRAGMENT_HEADER_SIZE)

/*
 * True if @fragment completes the message. A fragment of another message, or any after the message
 * is complete, starts afresh.
 */
bool reassembly_add(Reassembly *reassembly, const Fragment *fragment);
void reassembly_clear(Reassembly *reassembly);
