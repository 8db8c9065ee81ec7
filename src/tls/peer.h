// SPDX-License-Identifier: GPL-2.0-or-later
/* The certificates that a peer showed, parsed. Nothing here says that they are any good. */
#pragma once

#include "base/cursor.h"
#include "creds/x509.h"

typedef struct {
    GPtrArray *chain; /* of gnutls_x509_crt_t, as sent; never empty */
    char *subject;
    CacheKey digest; /* of the whole chain */
} Peer;

MUST_CHECK Peer *peer_parse(const gnutls_datum_t *chain, unsigned length, GError **error);
void peer_free(Peer *peer);

/* To the packed chain that the registry keeps of a live connection, and back. */
MUST_CHECK GByteArray *peer_pack(const Peer *peer, GError **error);
MUST_CHECK Peer *peer_unpack(Cursor packed, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Peer, peer_free)
