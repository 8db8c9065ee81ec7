// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A Peer holds the parsed certificates that a peer showed. Nothing here says that they are any
 * good.
 */
#pragma once

#include "base/handshake.h"
#include "creds/certificate.h"
#include "creds/x509.h"

typedef struct {
    GPtrArray *chain;                    /* These are X509, as sent. There is at least one. */
    Cursor ders[CHAIN_MAX_CERTIFICATES]; /* These are the bytes of each, within packed. */
    GByteArray *packed;                  /* The registry keeps this of a live connection. */
    char *subject;
    CacheKey digest; /* This is of the whole chain. */
} Peer;

/*
 * @chain holds the very bytes from which the TLS library took the peer's key. Each must be one
 * certificate and nothing more, so that libcrypto reads the same one.
 */
MUST_CHECK Peer *peer_parse(const gnutls_datum_t *chain, unsigned length, GError **error);

/* This does the same for a packed chain. */
MUST_CHECK Peer *peer_unpack(Cursor packed, GError **error);

/* This does the same for an array of X509. */
MUST_CHECK Peer *peer_of_certificates(const GPtrArray *certificates, GError **error);

void peer_free(Peer *peer);

/* Returns the SHA-256 hash of the certificate at @position, in hexadecimal. */
char *peer_fingerprint(const Peer *peer, unsigned position);

/* Fills @id for the peer's own certificate. */
void peer_identify(const Peer *peer, CertificateId *id);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Peer, peer_free)
