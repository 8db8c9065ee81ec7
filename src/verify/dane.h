// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * This is DANE for a client (RFC 6698 and RFC 7671). Only DANE-EE records count, which name the
 * server's own certificate or key. tlshd-fetch validates them with DNSSEC, and passes them on in
 * this form.
 */
#pragma once

#include "config/config.h"
#include "verify/peer.h"

#define TLSA_MAX_RECORDS 64

enum {
    TLSA_SELECTOR_CERTIFICATE,
    TLSA_SELECTOR_KEY,
    N_TLSA_SELECTORS
};

/* A record that holds the whole certificate or key is kept as its SHA-256. */
typedef struct {
    uint8_t selector;
    uint8_t is_sha512;
    uint8_t digest[64];
} TlsaRecord;

typedef struct {
    char base[PEER_NAME_SIZE]; /* The records were found under this name, which becomes the SNI. */
    uint32_t count;
    TlsaRecord records[TLSA_MAX_RECORDS];
} Tlsa;

/* Returns whether @config has a say in how the peer of this handshake is checked. */
bool dane_governs(const Config *config, const HandshakeParams *params);

/*
 * Returns the name to look up, in lower case and A-labels. Fails with CAUSE_DANE_REQUIRED if there
 * is none.
 */
char *dane_name(const Config *config, const HandshakeParams *params, GError **error);

/* Copies what another process sent. Returns NULL if that is malformed. */
Tlsa *dane_records_copy(Cursor bytes);

bool dane_match(const Tlsa *tlsa, const Peer *peer, GError **error);
