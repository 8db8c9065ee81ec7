// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/requests/ticket_key.h"

#include "base/loop.h"

#include <gnutls/crypto.h>
#include <gnutls/gnutls.h>

/* GnuTLS rotates too, but derives each key from this one, which would open all past tickets. */
void ticket_key_tick(TicketKey *key, uint64_t now_us)
{
    if (key->usable && now_us - key->made_us < TICKET_LIFETIME_S * SEC)
        return;
    key->usable = gnutls_rnd(GNUTLS_RND_KEY, key->bytes, sizeof(key->bytes)) == 0;
    key->made_us = now_us;
}
