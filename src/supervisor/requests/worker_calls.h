// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Handles what workers send: results, and calls for a signature or a PSK. A worker is heard only
 * about a request that it holds, signs only as an identity that the request could use, and may call
 * only as often as an honest handshake needs.
 */
#pragma once

#include "supervisor/requests/pool.h"

/* The owner of both is the Supervisor. */
extern const PoolHandlers worker_calls_handlers;
void worker_calls_deliver_signature(void *owner, uint64_t id, const Secret *signature,
                                    const GError *error);
