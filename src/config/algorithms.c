// SPDX-License-Identifier: GPL-2.0-or-later
#include "config/algorithms.h"

const Algorithm algorithm_suites[N_CIPHERS] = {
    [CIPHER_AES_128_GCM] = { "TLS_AES_128_GCM_SHA256", 0x1301 },
    [CIPHER_AES_256_GCM] = { "TLS_AES_256_GCM_SHA384", 0x1302 },
    [CIPHER_CHACHA20_POLY1305] = { "TLS_CHACHA20_POLY1305_SHA256", 0x1303 },
    [CIPHER_AES_128_CCM] = { "TLS_AES_128_CCM_SHA256", 0x1304 },
};

const Algorithm algorithm_groups[N_GROUPS] = {
    [GROUP_X25519_MLKEM768] = { "X25519MLKEM768", 0x11ec },
    [GROUP_SECP256R1_MLKEM768] = { "SecP256r1MLKEM768", 0x11eb },
    [GROUP_SECP384R1_MLKEM1024] = { "SecP384r1MLKEM1024", 0x11ed },
    [GROUP_X25519] = { "x25519", 29 },
    [GROUP_SECP256R1] = { "secp256r1", 23 },
    [GROUP_SECP384R1] = { "secp384r1", 24 },
    [GROUP_SECP521R1] = { "secp521r1", 25 },
    [GROUP_X448] = { "x448", 30 },
    [GROUP_FFDHE2048] = { "ffdhe2048", 256 },
    [GROUP_FFDHE3072] = { "ffdhe3072", 257 },
    [GROUP_FFDHE4096] = { "ffdhe4096", 258 },
    [GROUP_FFDHE6144] = { "ffdhe6144", 259 },
    [GROUP_FFDHE8192] = { "ffdhe8192", 260 },
};
