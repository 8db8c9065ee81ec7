// SPDX-License-Identifier: GPL-2.0-or-later
#include "kernel/socket.h"

#include "kernel/kdtls.h"

#include <sys/socket.h>

/* musl's headers lack it. SPARC and PA-RISC have other numbers, but no musl. */
#ifndef SO_NETNS_COOKIE
#define SO_NETNS_COOKIE 71
#endif

bool socket_inspect(int fd, HandshakeParams *params, GError **error)
{
    struct sockaddr_storage address = { 0 };
    socklen_t size = sizeof(address), protocol_size = sizeof(int);
    int protocol = 0;

    if (getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &protocol_size) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) < 0 ||
        !address_from_sockaddr(&params->local, &address) ||
        (protocol != IPPROTO_TCP && protocol != IPPROTO_UDP))
        return fail(error, CAUSE_UNSUPPORTED, "the socket is neither TCP nor UDP");
    params->datagram = protocol == IPPROTO_UDP;
    if (params->datagram)
        kdtls_read_request(fd, params);
    if (params->listener == LISTENER_GREET)
        return true;

    /*
     * Unlike getpeername(), this still answers after a reset. It refuses a size that is too large,
     * so it gets that of the local address.
     */
    if (getsockopt(fd, SOL_SOCKET, SO_PEERNAME, &address, &size) < 0 ||
        !address_from_sockaddr(&params->peer, &address))
        return fail(error, CAUSE_PEER_CLOSED, "the socket is not connected");
    return true;
}

static uint64_t read_cookie(int fd, int option)
{
    uint64_t cookie = 0;
    socklen_t size = sizeof(cookie);

    return getsockopt(fd, SOL_SOCKET, option, &cookie, &size) == 0 ? cookie : 0;
}

uint64_t socket_cookie(int fd)
{
    return read_cookie(fd, SO_COOKIE);
}

uint64_t socket_netns_cookie(int fd)
{
    return read_cookie(fd, SO_NETNS_COOKIE);
}
