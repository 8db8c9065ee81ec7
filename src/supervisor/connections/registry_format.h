// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The format of the registry's file, which outlives the daemon and so its version.
 *
 * After FORMAT_HEADER come records: a checksum (4 bytes) of the body, the body's size (4), and the
 * body, which starts with its type (1). Numbers are big-endian. A reader skips types that it does
 * not know, and bytes after the fields that it does.
 *
 *   1, handshake   id (8), then a HandshakeInfo
 *   2, connection  cookie (8), namespace cookie (8), handshake's id (8), start in Unix time (8),
 * and the peer's and the local address (16) and port (2)
 *
 * A HandshakeInfo is the role (1), mode (1), datagram flag (1), expiry (8), the peer's name, the
 * session's fields up to the tags, and the chain with a length (3). Each text has a length (2) and
 * a final NUL. Release 2.1.0 ends there. These parts may follow, in this order:
 *
 *   - the issuer and the serial;
 *   - our certificate's expiry (8) and kind (1), our key's serial (4), and the DANE flag (1);
 *   - any further fields, each as two texts: its name and its value. Unknown names are skipped.
 */
#pragma once

#include "base/cursor.h"
#include "base/handshake.h"

#define FORMAT_HEADER "tlshd connections 1\n"
#define FORMAT_CONNECTION_BYTES 77

/*
 * A HandshakeInfo says who is at the other end, and how the handshake went. It is a view, and owns
 * nothing.
 */
typedef struct {
    Role role;
    Mode mode;
    bool datagram;
    /* The first certificate of the chain expires at this time. It is 0 without a chain. */
    int64_t expires;
    const char *peer_name;
    const char *text[N_SESSION_FIELDS];
    Cursor chain; /* This is a packed chain. */

    int64_t local_expires; /* This is when the certificate that we showed ends, or 0. */
    uint32_t local_kind;   /* This is its IdentityKind. */
    /* If the PSK or that certificate came from a keyring, this is its serial. */
    uint32_t local_key;
    bool by_dane;
} HandshakeInfo;

/* These are the facts that a connection shares with no other. */
typedef struct {
    uint64_t cookie; /* This is the socket's SO_COOKIE, which users see as the session id. */
    uint64_t netns;
    int64_t since;
    Address peer, local;
} ConnectionEnds;

void format_write_info(GString *out, const HandshakeInfo *info);
MUST_CHECK bool format_read_info(Cursor bytes, HandshakeInfo *info);

void format_add_handshake(GString *out, uint64_t id, Cursor info);
void format_add_connection(GString *out, const ConnectionEnds *ends, uint64_t handshake);

typedef struct {
    void (*on_handshake)(void *data, uint64_t id, Cursor info); /* The bytes have been checked. */
    void (*on_connection)(void *data, const ConnectionEnds *ends, uint64_t handshake);
} FormatReader;

/*
 * Reads a whole file. At damage it fails, having passed on every record before it. It does not look
 * for a record further on, since that could be one that a peer has put inside a certificate.
 */
MUST_CHECK bool format_read(Cursor file, const FormatReader *reader, void *data, GError **error);

/* This is quick, and is no defence against forgery. */
uint32_t format_checksum(Cursor bytes, uint64_t seed);
