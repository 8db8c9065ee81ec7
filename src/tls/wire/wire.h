// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A UDP socket during its handshake, as a source and sink of records.
 *
 * Data can overtake the end of a handshake. A datagram that may hold some is left with kdtls, which
 * opens it once the socket is keyed. What is not DTLS is dropped, since anyone could have sent it.
 */
#pragma once

#include "tls/wire/record.h"

/* Fits IPv6's least MTU, with room for a tunnel. */
#define WIRE_MTU 1200

/* This fits the least that IPv4 must carry. It is for a path that drops more, and says nothing. */
#define WIRE_NARROW_MTU 548

typedef struct {
    int fd;
    /* If this is set, the socket is of no more use. What had arrived can still be read. */
    int errnum;
    bool heard;       /* A datagram has come. */
    uint64_t records; /* This many records have been read. */
    /* This turn may read this many more datagrams, so that a flood cannot keep the worker. */
    unsigned budget;
    GByteArray *input;  /* This is the datagram that is being read. */
    Cursor unread;      /* This is the rest of it. */
    GByteArray *output; /* This is the datagram that is being filled. */
    unsigned mtu;
    /* This counts the turns that have sent more than WIRE_NARROW_MTU at once. */
    unsigned large_turns;
    bool sent_large; /* This turn has. */
} Wire;

/* With -1 for @fd, it reads only what it is fed, and what is written stays in its output. */
Wire *wire_new(int fd);
void wire_free(Wire *wire);

/* Returns false if none is waiting. @record lasts until the next call that reads. */
bool wire_peek(Wire *wire, Record *record);
bool wire_read(Wire *wire, Record *record);

/* Replaces the datagram in hand. */
void wire_feed(Wire *wire, Cursor datagram);

/* Puts a record in front of those that are waiting. */
void wire_unread(Wire *wire, const GByteArray *record);

/* Queues whole records, and packs them into datagrams. A datagram that is not sent is just lost. */
void wire_write(Wire *wire, const void *records, size_t size);

/* Forgets what has been written and not yet sent. */
void wire_retract(Wire *wire);

/*
 * Sends what is queued and renews the budget. Returns true if that had run out, so more may be
 * waiting.
 */
bool wire_end_turn(Wire *wire);
