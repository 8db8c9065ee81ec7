// SPDX-License-Identifier: GPL-2.0-or-later
/* The credentials that a request takes from kernel keyrings. They are read anew every time. */
#pragma once

#include "supervisor/request.h"

/*
 * Reads the keys that @upcall names. Sets @for_worker to a client's PSK, or to the certificates as
 * CHAIN_TYPE, or leaves it NULL.
 */
MUST_CHECK bool request_keys_load(Request *request, const UpcallRequest *upcall,
                                  Secret **for_worker, GError **error);

/* A server's PSK for @identity. The request remembers it as the one in use. */
MUST_CHECK Secret *request_keys_find_psk(Request *request, const char *identity, GError **error);
