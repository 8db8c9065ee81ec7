// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads the options that say which peer is meant. */
#include "ctl/peer_options.h"

#include "base/text.h"
#include "ctl/command.h"

#include <string.h>

#define NFS_PORT 2049
#define NOT_GIVEN INT_MIN

static struct {
    gboolean server;
    char *address;
    int port;
    char *name;
} given = { .port = NOT_GIVEN };

const GOptionEntry peer_options[] = {
    { "server", 0, 0, G_OPTION_ARG_NONE, &given.server, "The peer is a server, not a client",
      NULL },
    { "address", 0, 0, G_OPTION_ARG_STRING, (void *)&given.address, "The peer has this address",
      "ADDRESS" },
    { "port", 0, 0, G_OPTION_ARG_INT, &given.port, "The server listens on this port (2049)",
      "PORT" },
    { "name", 0, 0, G_OPTION_ARG_STRING, (void *)&given.name,
      "With --server, the server's name in the mount command", "NAME" },
    { 0 },
};

bool peer_options_are_given(void)
{
    return given.server || given.address || given.name || given.port != NOT_GIVEN;
}

int peer_options_read(HandshakeParams *params, GError **error)
{
    int port = given.port == NOT_GIVEN ? NFS_PORT : given.port;

    params->role = given.server ? ROLE_CLIENT : ROLE_SERVER;
    params->mode = MODE_X509;
    if (given.address && !address_parse(&params->peer, given.address))
        return fail_usage(error, "%s is not an IPv4 or IPv6 address", given.address);
    if (port < 1 || port > UINT16_MAX)
        return fail_usage(error, "%d is not a port from 1 to 65535", port);
    if (given.name && !given.server)
        return fail_usage(error, "--name is for --server; a client is known by its --address");
    if (given.name && (!*given.name || strlen(given.name) >= PEER_NAME_SIZE))
        return fail_usage(error, "The name must have 1 to %d bytes", PEER_NAME_SIZE - 1);
    /* A mount by address connects to that address. */
    if (given.name && !given.address)
        address_parse(&params->peer, given.name);
    TEXT_SET(params->peer_name, given.name);
    params->peer.port = params->local.port = (uint16_t)port;
    return EXIT_SUCCESS;
}
