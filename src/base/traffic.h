// SPDX-License-Identifier: GPL-2.0-or-later
/* The keys of a finished handshake: tls/ negotiates them and kernel/ installs them. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <string.h>

#include "base/handshake.h"

typedef enum {
    CIPHER_AES_128_GCM,
    CIPHER_AES_256_GCM,
    CIPHER_CHACHA20_POLY1305,
    CIPHER_AES_128_CCM,
    N_CIPHERS
} Cipher;

typedef enum {
    DTLS_1_2,
    DTLS_1_3
} DtlsVersion;

typedef struct {
    uint8_t key[48]; /* for DTLS 1.3, the traffic secret */
    uint8_t iv[12];
    uint8_t sequence[8]; /* of the next record, big-endian; for DTLS the epoch comes first */
} TrafficKey;

typedef struct {
    Cipher cipher;
    TrafficKey send;
    TrafficKey receive;
    uint16_t max_payload; /* the most that the peer takes in a record; 0 for no limit of its own */

    struct {
        DtlsVersion version;
        uint16_t messages_sent;      /* DTLS 1.3: how many handshake messages */
        const uint8_t *final_flight; /* for KDTLS_FINAL_FLIGHT; it belongs to the session */
        size_t final_flight_size;
        bool has_handshake_secret; /* A DTLS 1.3 server has the client's, to read its repeats. */
        TrafficKey handshake_secret;
        uint8_t exported[EXPORT_MAX];
    } dtls;
} TrafficKeys;

static inline void traffic_keys_wipe(TrafficKeys *keys)
{
    explicit_bzero(keys, sizeof(*keys));
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TrafficKeys, traffic_keys_wipe)
