// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A worker's calls for a signature or a PSK. It gets one only for a request that it holds, from an
 * identity that the request could use, and only as often as an honest handshake needs.
 */
#pragma once

#include "creds/material.h"
#include "supervisor/child.h"

/* NULL unless @request may sign as that identity. */
Material *calls_signing_identity(const Request *request, uint32_t profile_index, uint32_t kind);

/* @request is NULL if @worker does not hold it. False if no honest worker would make the call. */
MUST_CHECK bool calls_sign(Child *worker, Request *request, const Message *message);
MUST_CHECK bool calls_find_psk(Child *worker, Request *request, const Message *message);

/* The one way that a private key reaches a worker: for DTLS 1.3, in place of the one signature. */
MUST_CHECK bool calls_give_key(Child *worker, Request *request, const Message *message);
