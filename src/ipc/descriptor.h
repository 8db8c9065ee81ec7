// SPDX-License-Identifier: GPL-2.0-or-later
/* Sends and receives bytes on a Unix socket, with at most one descriptor beside them. */
#pragma once

#include <sys/types.h>
#include <sys/uio.h>

/* @fd may be -1. Returns 0 or a negative errno. */
int descriptor_send(int socket, struct iovec *parts, size_t count, int fd, int flags);

/*
 * This works like recv(). Sets *@fd to the descriptor that came or to -1, and *@seen to the
 * message's flags.
 */
ssize_t descriptor_receive(int socket, struct iovec *into, int flags, int *fd, int *seen);
