// SPDX-License-Identifier: GPL-2.0-or-later
/* The keys of a finished handshake: tls/ negotiates them and kernel/ installs them. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <string.h>

typedef enum {
    CIPHER_AES_128_GCM,
    CIPHER_AES_256_GCM,
    CIPHER_CHACHA20_POLY1305,
    CIPHER_AES_128_CCM,
    N_CIPHERS
} Cipher;

typedef struct {
    uint8_t key[32];
    uint8_t iv[12];
    uint8_t sequence[8]; /* of the next record, big-endian */
} TrafficKey;

typedef struct {
    Cipher cipher;
    TrafficKey send;
    TrafficKey receive;
    uint16_t max_payload; /* the most that the peer takes in a record; 0 for no limit of its own */
} TrafficKeys;

static inline void traffic_keys_wipe(TrafficKeys *keys)
{
    explicit_bzero(keys, sizeof(*keys));
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TrafficKeys, traffic_keys_wipe)
