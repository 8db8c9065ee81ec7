// SPDX-License-Identifier: GPL-2.0-or-later
/* tlshdctl listen joins standard input and output to one TLS or DTLS client. */
#include "base/fd.h"
#include "ctl/tunnel/tunnel.h"

#include <errno.h>
#include <netinet/in.h>

static TunnelOptions tunnel = TUNNEL_DEFAULTS;
static gboolean psk;

static const GOptionEntry options[] = {
    TUNNEL_OPTIONS(tunnel),
    { "psk", 0, 0, G_OPTION_ARG_NONE, &psk, "Ask for a PSK, not certificates", NULL },
    { 0 },
};

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} SocketAddress;

static bool set_flag(int fd, int level, int option, int value)
{
    return setsockopt(fd, level, option, &value, sizeof(value)) == 0;
}

/* IPv6's wildcard address is made to take IPv4 too. */
static bool set_options(int fd, bool v6)
{
    if (v6 && !set_flag(fd, SOL_IPV6, IPV6_V6ONLY, false))
        return false;
    if (!tunnel.udp)
        return set_flag(fd, SOL_SOCKET, SO_REUSEADDR, true);
    if (v6)
        return set_flag(fd, SOL_IPV6, IPV6_RECVPKTINFO, true);
    return set_flag(fd, SOL_IP, IP_PKTINFO, true);
}

/* On failure it returns -1 and sets errno. */
static int bind_to(const struct sockaddr *address, socklen_t size)
{
    int fd = socket(address->sa_family, (tunnel.udp ? SOCK_DGRAM : SOCK_STREAM) | SOCK_CLOEXEC, 0);
    int errnum;

    if (fd < 0)
        return -1;
    if (set_options(fd, address->sa_family == AF_INET6) && bind(fd, address, size) == 0 &&
        (tunnel.udp || listen(fd, 1) == 0))
        return fd;
    errnum = errno;
    close(fd);
    errno = errnum;
    return -1;
}

static int bind_to_first(const AddressList *list, bool wildcard)
{
    for (const AddressList *item = list; wildcard && item; item = item->ai_next) {
        if (item->ai_family == AF_INET6) {
            int fd = bind_to(item->ai_addr, item->ai_addrlen);

            if (fd >= 0 || errno != EAFNOSUPPORT)
                return fd;
        }
    }
    return bind_to(list->ai_addr, list->ai_addrlen);
}

/* Makes @local the address that a datagram was sent to. Returns false if it was that already. */
static bool adopt_destination(SocketAddress *local, const struct cmsghdr *packet_info)
{
    const SocketAddress before = *local;
    struct in6_pktinfo v6;
    struct in_pktinfo v4;

    if (local->any.sa_family == AF_INET) {
        memcpy(&v4, CMSG_DATA(packet_info), sizeof(v4));
        local->v4.sin_addr = v4.ipi_spec_dst;
        return local->v4.sin_addr.s_addr != before.v4.sin_addr.s_addr;
    }
    memcpy(&v6, CMSG_DATA(packet_info), sizeof(v6));
    local->v6.sin6_addr = v6.ipi6_addr;
    local->v6.sin6_scope_id = v6.ipi6_ifindex;
    return !IN6_ARE_ADDR_EQUAL(&local->v6.sin6_addr, &before.v6.sin6_addr);
}

/* Connects *@fd to the first sender, whose datagram stays unread. */
static bool accept_datagram(int *fd)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(struct in6_pktinfo))];
    } control = { .space = { 0 } };
    SocketAddress peer, local = { .v6 = { 0 } };
    socklen_t size = sizeof(local);
    struct msghdr first = { .msg_name = &peer,
                            .msg_namelen = sizeof(peer),
                            .msg_control = &control,
                            .msg_controllen = sizeof(control) };

    if (recvmsg(*fd, &first, MSG_PEEK) < 0 || connect(*fd, &peer.any, first.msg_namelen) < 0 ||
        getsockname(*fd, &local.any, &size) < 0)
        return false;
    if (!CMSG_FIRSTHDR(&first) || !adopt_destination(&local, &control.header))
        return true;
    /* The route chose another of our addresses than the client, which will repeat its hello. */
    fd_clear(fd);
    *fd = bind_to(&local.any, size);
    return *fd >= 0 && connect(*fd, &peer.any, first.msg_namelen) == 0;
}

static bool accept_stream(int *fd)
{
    int client = accept4(*fd, NULL, NULL, SOCK_CLOEXEC);

    if (client < 0)
        return false;
    close(*fd);
    *fd = client;
    return true;
}

static int run(const Invocation *invocation, GError **error)
{
    const char *address = invocation->n_arguments == 2 ? invocation->arguments[0] : NULL;
    const char *port = invocation->arguments[invocation->n_arguments - 1];
    struct kdtls_upcall upcall = { .role = KDTLS_ROLE_SERVER,
                                   .mode = psk ? KDTLS_MODE_PSK : KDTLS_MODE_X509 };
    g_autoptr(AddressList) addresses = NULL;
    AUTO_FD int fd = -1;

    if (!tunnel_check_usage(&tunnel, port, error))
        return EXIT_USAGE;
    addresses = tunnel_check_module(error) ? tunnel_resolve(&tunnel, address, port, error) : NULL;
    if (!addresses)
        return EXIT_FAILURE;
    fd = bind_to_first(addresses, !address);
    if (fd >= 0 && (tunnel.udp ? accept_datagram(&fd) : accept_stream(&fd)))
        return tunnel_run(&tunnel, fd, &upcall, error);
    g_set_error(error, CAUSE_ERROR, CAUSE_INTERNAL, "Cannot listen on port %s: %s", port,
                g_strerror(errno));
    return EXIT_FAILURE;
}

const Command command_listen = {
    .name = "listen",
    .synopsis = "[ADDRESS] PORT",
    .summary = "Copy standard input and output to one TLS or DTLS client",
    .min_arguments = 1,
    .max_arguments = 2,
    .options = options,
    .run = run,
};
