// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Reads the credentials that a request takes from kernel keyrings. They are read anew every time.
 */
#pragma once

#include "creds/credential.h"
#include "kernel/psk_search.h"
#include "kernel/upcall.h"

typedef struct {
    PskSearch where;

    /* These hold what was found. */
    Credential *request_identity; /* This is made from the serials of a certificate and a key. */
    int32_t psk;                  /* This is the serial of the PSK that was last given out. */
    char *psk_identity;
} RequestKeys;

void request_keys_clear(RequestKeys *keys);

/*
 * Reads the keys that @upcall names. Sets @for_worker to a client's PSK, or to the certificates as
 * CHAIN_TYPE, or leaves it NULL.
 */
MUST_CHECK bool request_keys_load(RequestKeys *keys, const UpcallRequest *upcall,
                                  Secret **for_worker, GError **error);

/* Returns a server's PSK for @identity, which becomes the one in use. */
MUST_CHECK Secret *request_keys_find_psk(RequestKeys *keys, const char *identity, GError **error);
