// SPDX-License-Identifier: GPL-2.0-or-later
/* What a floor needs from its TLS library. floor_gnutls.c and floor_openssl.c each provide it. */
#pragma once

#include "common.h"

typedef struct Floor Floor;

/* Either a PSK's identity is set, or the names of the files are. The CRL is optional. */
typedef struct {
    bool server;
    const char *psk_identity;
    const char *identity;
    const char *truststore;
    const char *crl;
} Credentials;

const Floor *floor_load(const Credentials *given);

/* Shakes hands on @fd, and gives it kTLS keys for both directions. */
void floor_shake_hands(const Floor *floor, int fd);
