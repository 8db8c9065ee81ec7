// SPDX-License-Identifier: GPL-2.0-or-later
/* The credentials that a request takes from kernel keyrings. They are read anew every time. */
#pragma once

#include "creds/credential.h"
#include "kernel/psk_search.h"
#include "kernel/upcall.h"

typedef struct {
    PskSearch where;

    /* What was found. */
    Credential *own_identity; /* from key serials */
    int32_t psk;              /* the serial of the PSK last given out */
    char *psk_identity;
} RequestKeys;

void request_keys_clear(RequestKeys *keys);

/*
 * Reads the keys that @upcall names. Sets @for_worker to a client's PSK, or to the certificates as
 * CHAIN_TYPE, or leaves it NULL.
 */
MUST_CHECK bool request_keys_load(RequestKeys *keys, const UpcallRequest *upcall,
                                  Secret **for_worker, GError **error);

/* A server's PSK for @identity, which becomes the one in use. */
MUST_CHECK Secret *request_keys_find_psk(RequestKeys *keys, const char *identity, GError **error);
