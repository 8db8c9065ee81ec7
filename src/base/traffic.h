// SPDX-License-Identifier: GPL-2.0-or-later
/* These are the keys of a finished handshake. tls/ negotiates them, and kernel/ installs them. */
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
    uint8_t key[48]; /* For DTLS 1.3, this is the traffic secret. */
    uint8_t iv[12];
    /* This is the next record's number, big-endian. For DTLS the epoch comes first. */
    uint8_t sequence[8];
} TrafficKey;

typedef struct {
    Cipher cipher;
    TrafficKey send;
    TrafficKey receive;
    /* This is the most that the peer takes in a record, or 0 if it has set no limit. */
    uint16_t max_payload;

    struct {
        DtlsVersion version;
        uint16_t messages_sent; /* For DTLS 1.3, this counts the handshake messages that we sent. */
        /* This is for KDTLS_FINAL_FLIGHT. It belongs to the session. */
        const uint8_t *final_flight;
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
