// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The commands connect and listen share this. It has tlshd secure a socket through kdtls, and
 * copies data through that.
 */
#pragma once

#include "ctl/command.h"
#include "kdtls/uapi/kdtls.h"

#include <netdb.h>
#include <stdint.h>

typedef struct addrinfo AddressList;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AddressList, freeaddrinfo)

typedef struct {
    gboolean udp;
    int timeout_s;
} TunnelOptions;

#define TUNNEL_DEFAULTS { .timeout_s = KDTLS_DEFAULT_TIMEOUT_MS / 1000 }
#define TUNNEL_OPTIONS(options)                                                                     \
    {                                                                                               \
        "udp", 'u', 0, G_OPTION_ARG_NONE, &(options).udp, "Use DTLS over UDP, not TLS over TCP",    \
        NULL                                                                                        \
    },                                                                                              \
        { "timeout", 0, 0, G_OPTION_ARG_INT, &(options).timeout_s, "Allow the handshake this long", \
          "SECONDS" }

/* Sets a usage error if the command line will not do. */
MUST_CHECK bool tunnel_check_usage(const TunnelOptions *options, const char *port, GError **error);

/* Checks, before any peer is troubled, that kdtls is loaded and that we may use it. */
MUST_CHECK bool tunnel_check_module(GError **error);

MUST_CHECK AddressList *tunnel_resolve(const TunnelOptions *options, const char *host,
                                       const char *port, GError **error);

/* Shakes hands on the connected @fd, then copies. Returns the exit status. */
int tunnel_run(const TunnelOptions *options, int fd, struct kdtls_upcall *upcall, GError **error);
