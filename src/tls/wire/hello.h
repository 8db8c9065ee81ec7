// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Reads what we need from a peer's hello extensions. The libraries show it too late, or not at all.
 */
#pragma once

#include "base/cursor.h"
#include "base/handshake.h"

typedef struct {
    char server_name[PEER_NAME_SIZE]; /* This is escaped, and may be cut short. */
    bool offers_psk;
    bool requests_tickets;
    bool never_pads;
    bool offers_tls13;
    bool offers_dtls12;         /* supported_versions lists DTLS 1.2. */
    uint16_t record_size_limit; /* RFC 8449; 0 if absent */
    uint16_t max_fragment;      /* RFC 6066, in bytes; 0 if absent */

    /* These last as long as the parsed bytes. */
    Cursor alpn_list;
    Cursor psk_extension;
    Cursor psk_identity; /* This is the first identity that is offered. */
    size_t psk_binder_size;
} Hello;

/*
 * Both read a message's body and skip what is malformed: the library parses the same bytes next,
 * and refuses those with the right alert.
 */
void hello_parse_client(Hello *hello, Cursor body, bool datagram);
void hello_parse_extensions(Hello *hello, Cursor body);

bool hello_offers_alpn(const Hello *hello, const char *protocol);

/*
 * Returns the most data that the sender of @hello takes in a TLS 1.3 record, or 0 if it sets no
 * limit.
 */
uint16_t hello_max_payload(const Hello *hello);
