// SPDX-License-Identifier: GPL-2.0-or-later
/* This key seals a server's session tickets. It outlives workers, but never leaves memory. */
#pragma once

#include "base/handshake.h"

typedef struct {
    uint8_t bytes[TICKET_KEY_SIZE];
    uint64_t made_us;
    bool usable;
} TicketKey;

/* Makes the first key, and replaces one that is as old as a ticket may be. */
void ticket_key_tick(TicketKey *key, uint64_t now_us);
