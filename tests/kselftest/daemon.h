/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The daemon's end of the kernel's handshake upcall, driven step by step by a test. */
#pragma once

#include <linux/handshake.h>
#include <stdint.h>

typedef struct {
    struct nl_sock *events, *commands;
    int family;
} Daemon;

typedef struct {
    int fd;
    uint32_t type, mode, timeout_ms, identity, cert, privkey;
    char peer_name[256];
} Request;

void daemon_start(Daemon *daemon);
Request daemon_accept(Daemon *daemon);
void daemon_done(Daemon *daemon, const Request *request, int status, uint32_t peer_id);
