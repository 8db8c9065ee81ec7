// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads a socket's addresses, protocol and cookies. */
#pragma once

#include "base/handshake.h"

/*
 * Sets the addresses in @params, whether it is for datagrams, and what kdtls knows of the request.
 */
MUST_CHECK bool socket_inspect(int fd, HandshakeParams *params, GError **error);

/*
 * Returns the kernel's numbers for the socket and for its network namespace, or 0 if @fd is no
 * socket.
 */
uint64_t socket_cookie(int fd);
uint64_t socket_netns_cookie(int fd);
