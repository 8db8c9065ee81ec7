// SPDX-License-Identifier: GPL-2.0-or-later
/* These are the numbers of TLS and DTLS that several files need. */
#pragma once

#define VERSION_TLS13 0x0304
#define VERSION_DTLS12 0xfefd
#define VERSION_DTLS13 0xfefc

#define TLS_HEADER_SIZE 5
#define DTLS_HEADER_SIZE 13     /* This is the classic header, and not DTLS 1.3's unified one. */
#define FRAGMENT_HEADER_SIZE 12 /* This is the header of a handshake message in DTLS. */
#define RANDOM_SIZE 32

/* RFC 8446, sections 5.1 and 5.2: what a record holds, before and after encryption. */
#define RECORD_MAX_PAYLOAD 16384
#define RECORD_MAX_CIPHERTEXT (RECORD_MAX_PAYLOAD + 256)

#define EXTENSION_TICKET_REQUEST 58 /* RFC 9149 */

/* See padding.h. The number is for private use, so the body tells ours from anyone else's. */
#define EXTENSION_NO_PADDING 0xff6b
#define NO_PADDING_BODY "no padding"

/* These are the types of record. */
enum {
    CONTENT_HIDDEN, /* A unified header hides the type. */
    CONTENT_CHANGE_CIPHER_SPEC = 20,
    CONTENT_ALERT,
    CONTENT_HANDSHAKE,
    CONTENT_DATA,
    CONTENT_ACK = 26,
};
