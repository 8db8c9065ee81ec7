// SPDX-License-Identifier: GPL-2.0-or-later
/* These are the daemon's calls to the kdtls module. */
#pragma once

#include "base/cause.h"
#include "base/cursor.h"
#include "base/traffic.h"

bool kdtls_is_loaded(void);

/* Sets params->listener and params->program. An older module, or none, leaves them zero. */
void kdtls_read_request(int fd, HandshakeParams *params);

/* Checks that the consumer has attached kdtls to @fd, and that it has no keys yet. */
MUST_CHECK bool kdtls_check(int fd, GError **error);

/* Also leaves with the socket who its peer is. */
MUST_CHECK bool kdtls_install(int fd, const HandshakeParams *params, const Outcome *outcome,
                              const TrafficKeys *keys, GError **error);

/*
 * These three are for a request with LISTENER_GREET. The first sets the addresses in @params, and
 * is false if no datagram waits; @datagram lasts until the next call. One of the other two may then
 * answer it. An answer that fails is just lost, and the client repeats its hello.
 */
bool kdtls_next_hello(int fd, HandshakeParams *params, Cursor *datagram);
void kdtls_reply(int fd, Cursor datagram);
void kdtls_admit(int fd, Cursor hello);
