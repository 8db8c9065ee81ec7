// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * dtls-server PORT: tells each DTLS client who it is, in answer to any record.
 *
 * It needs root only until it listens. tlshd shakes hands, with this host's certificate and rules.
 * Build it with: cc -D_GNU_SOURCE -o dtls-server dtls-server.c
 */
#include <err.h>
#include <errno.h>
#include <grp.h>
#include <kdtls.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#define NOBODY 65534
#define IDLE_MS 600000

static int get(int fd, int option, void *value, socklen_t size)
{
    return getsockopt(fd, SOL_KDTLS, option, value, &size);
}

static int listen_on(uint16_t port)
{
    const struct sockaddr_in6 any = { AF_INET6, htons(port) };
    const struct kdtls_request request = {
        .upcall = { .role = KDTLS_ROLE_SERVER, .mode = KDTLS_MODE_X509, .timeout_ms = 60000 },
        .flags = KDTLS_REQUIRE_CERT,
        .alpn = "whoami",
    };
    int fd = socket(AF_INET6, SOCK_DGRAM | SOCK_NONBLOCK, 0);

    if (fd < 0 || bind(fd, (const struct sockaddr *)&any, sizeof(any)) < 0)
        err(1, "cannot use port %u", port);
    if (setsockopt(fd, SOL_KDTLS, KDTLS_LISTEN, &request, sizeof(request)) < 0)
        err(1, "cannot listen; this needs root and the kdtls module");
    return fd;
}

static void watch(int epoll, int fd)
{
    struct epoll_event event = { EPOLLIN | EPOLLRDHUP, { .fd = fd } };

    if (epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) < 0)
        err(1, "epoll_ctl");
}

static void accept_client(int epoll, int listener)
{
    int fd, idle_ms = IDLE_MS;

    if (get(listener, KDTLS_ACCEPT, &fd, sizeof(fd)) < 0)
        err(1, "cannot accept a client");
    /* This fails only if the session has ended already, which epoll then reports. */
    setsockopt(fd, SOL_KDTLS, KDTLS_IDLE_TIMEOUT, &idle_ms, sizeof(idle_ms));
    watch(epoll, fd);
}

/* Returns 0 to go on, or else why the session is over. */
static int answer(int fd)
{
    struct kdtls_peer peer;
    char record[KDTLS_MAX_RECORD];

    /* A plain read gives EIO for an alert, such as the client's close_notify. */
    if (recv(fd, record, sizeof(record), 0) < 0)
        return errno == EAGAIN ? 0 : errno;
    if (get(fd, KDTLS_PEER, &peer, sizeof(peer)) == 0)
        send(fd, peer.identity, strlen(peer.identity), 0);
    return 0;
}

int main(int argc, char **argv)
{
    long port = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    int epoll = epoll_create1(0), listener;

    if (port < 1 || port > UINT16_MAX)
        errx(2, "usage: dtls-server PORT");
    listener = listen_on((uint16_t)port);
    if (setgroups(0, NULL) < 0 || setgid(NOBODY) < 0 || setuid(NOBODY) < 0)
        err(1, "cannot give up root");
    watch(epoll, listener);
    warnx("listening on port %ld", port);

    for (;;) {
        struct epoll_event event;
        int reason;

        if (epoll_wait(epoll, &event, 1, -1) < 1)
            continue;
        if (event.data.fd == listener) {
            accept_client(epoll, listener);
        } else if ((reason = answer(event.data.fd))) {
            warnx("a client has gone: %s", reason == EIO ? "it sent an alert" : strerror(reason));
            epoll_ctl(epoll, EPOLL_CTL_DEL, event.data.fd, NULL);
            close(event.data.fd);
        }
    }
}
