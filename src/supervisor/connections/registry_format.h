// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The format of the registry's file, which outlives the daemon and so its version.
 *
 * After FORMAT_HEADER come records: a checksum (4 bytes) of the body, the body's size (4), and the
 * body, which starts with its type (1). Numbers are big-endian. A reader skips types that it does
 * not know, and bytes after the fields that it does.
 *
 *   1, party       id (8), then the description
 *   2, connection  cookie (8), namespace cookie (8), party's id (8), start in Unix time (8), and
 *                  the peer's and the local address (16) and port (2)
 *
 * A description holds what many connections have in common: role (1), mode (1), datagram (1),
 * expiry (8), the texts of PartyText up to the tags, and the chain with a length (3). Each text has
 * a length (2) and a final NUL. Since release 2.2.0 the issuer and the serial may follow.
 * Since 2.3.0 those are followed by the SNI, our certificate's expiry (8) and kind (1), the serial
 * of our key (4), and whether DANE vouched for the peer (1).
 */
#pragma once

#include "base/cursor.h"
#include "base/handshake.h"

#define FORMAT_HEADER "tlshd connections 1\n"
#define FORMAT_CONNECTION_BYTES 77

typedef enum {
    PARTY_PEER_NAME,
    PARTY_PROTOCOL,
    PARTY_SUITE,
    PARTY_GROUP,
    PARTY_ALPN,
    PARTY_IDENTITY,
    PARTY_LOCAL_IDENTITY,
    PARTY_TAGS,
    PARTY_ISSUER,
    PARTY_SERIAL,
    PARTY_SERVER_NAME,
    N_PARTY_TEXTS
} PartyText;

/* Who is at the other end, and how the handshake went. A view: it owns nothing. */
typedef struct {
    Role role;
    Mode mode;
    bool datagram;
    int64_t expires; /* when the first certificate of the chain does; 0 without a chain */
    const char *text[N_PARTY_TEXTS];
    Cursor chain; /* packed */

    int64_t local_expires; /* This is when the certificate that we showed ends, or 0. */
    uint32_t local_kind;   /* This is its IdentityKind. */
    uint32_t
        local_key; /* If the PSK or that certificate came from a keyring, this is its serial. */
    bool by_dane;
} Description;

/* What a connection has to itself. */
typedef struct {
    uint64_t cookie;
    uint64_t netns;
    int64_t since;
    Address peer, local;
} Link;

void format_describe(GString *out, const Description *description);
MUST_CHECK bool format_read_description(Cursor bytes, Description *description);

void format_add_party(GString *out, uint64_t id, Cursor description);
void format_add_connection(GString *out, const Link *link, uint64_t party);

typedef struct {
    void (*on_party)(void *data, uint64_t id, Cursor description); /* which is valid */
    void (*on_connection)(void *data, const Link *link, uint64_t party);
} FormatReader;

/*
 * Reads a whole file. At damage it fails, having passed on every record before it. It does not look
 * for a record further on, since that could be one that a peer has put inside a certificate.
 */
MUST_CHECK bool format_read(Cursor file, const FormatReader *reader, void *data, GError **error);

/* Quick, and no defence against forgery. */
uint32_t format_checksum(Cursor bytes, uint64_t seed);
