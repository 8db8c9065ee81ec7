// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A cookie is the proof that a DTLS client can be reached at its address. It is a MAC over both
 * addresses and the time, under a key of this process, so a server need not remember whom it has
 * sent one.
 */
#pragma once

#include "base/handshake.h"

/* A cookie is made for the current period, of age 0, and holds for so many. */
#define COOKIE_PERIODS 2

typedef struct {
    uint8_t bytes[16];
} Cookie;

Cookie cookie_make(const HandshakeParams *params, unsigned age);
bool cookie_is_valid(const HandshakeParams *params, const uint8_t *bytes, size_t size);
