// SPDX-License-Identifier: GPL-2.0-or-later
/* Requests come from a socket that the daemon inherits. Results and keys leave as events. */
#include "stand_in.h"

#include "base/direct.h"
#include "base/text.h"
#include "kdtls/uapi/kdtls.h"
#include "kernel/kdtls.h"
#include "kernel/upcall.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/tls.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/socket.h>

STAND_IN(upcall_open);
STAND_IN(upcall_subscribe);
STAND_IN(upcall_drain);
STAND_IN(upcall_accept);
STAND_IN(upcall_done);
STAND_IN(kdtls_check);
STAND_IN(direct_setsockopt);
REAL(direct_setsockopt);

/* As kernel.py packs it. */
typedef struct {
    uint32_t role, mode, timeout_ms;
    int32_t certificate, private_key, keyring;
    int32_t psks[UPCALL_MAX_PSKS];
    char peer_name[PEER_NAME_SIZE];
} WireRequest;

static int queue(void)
{
    return (int)g_ascii_strtoll(g_getenv("STAND_IN_REQUESTS"), NULL, 10);
}

/* The real upcall_free() finds no netlink socket in these zeroes. */
Upcall *stand_in_upcall_open(GError **error)
{
    return g_malloc0(64);
}

int stand_in_upcall_subscribe(Upcall *upcall, GError **error)
{
    return fcntl(queue(), F_DUPFD_CLOEXEC, 0);
}

void stand_in_upcall_drain(int subscription)
{
}

int stand_in_upcall_accept(Upcall *upcall, UpcallRequest *request)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    WireRequest wire;
    struct iovec bytes = { &wire, sizeof(wire) };
    struct msghdr message = { .msg_iov = &bytes,
                              .msg_iovlen = 1,
                              .msg_control = control,
                              .msg_controllen = sizeof(control) };
    ssize_t size = recvmsg(queue(), &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

    if (size < 0)
        return -errno;
    /* The test has gone, and nobody else would stop this daemon. */
    if (size == 0)
        _Exit(EXIT_FAILURE);
    if (message.msg_flags & MSG_CTRUNC)
        return -EMFILE;
    *request = (UpcallRequest){ .understood = wire.role < N_ROLES && wire.mode < N_MODES,
                                .role = wire.role % N_ROLES,
                                .mode = wire.mode % N_MODES,
                                .timeout_ms = wire.timeout_ms,
                                .certificate = wire.certificate,
                                .private_key = wire.private_key,
                                .keyring = wire.keyring };
    memcpy(&request->fd, CMSG_DATA((struct cmsghdr *)control), sizeof(int));
    TEXT_SET(request->peer_name, wire.peer_name);
    for (size_t i = 0; i < UPCALL_MAX_PSKS && wire.psks[i]; i++)
        request->psks[request->n_psks++] = wire.psks[i];
    return 0;
}

int stand_in_upcall_done(Upcall *upcall, int fd, int status, int32_t peer_id)
{
    GString *event = event_new("done");

    if (status == 0)
        sockets_add(fd);
    event_add(event, "status", "%d", status);
    event_add(event, "peer_id", "%d", peer_id);
    event_send(event, fd);
    return 0;
}

bool stand_in_kdtls_check(int fd, GError **error)
{
    return true;
}

int stand_in_direct_setsockopt(int fd, int level, int option, const void *value, socklen_t size)
{
    g_autofree char *encoded = NULL;
    GString *event;

    if (level == SOL_TCP && option == TCP_ULP)
        return 0;
    if (level != SOL_TLS && level != SOL_KDTLS)
        return real_direct_setsockopt(fd, level, option, value, size);
    encoded = g_base64_encode(value, size);
    event = event_new("option");
    event_add(event, "option", "%d", option);
    event_add(event, "value", "%s", encoded);
    event_send(event, fd);
    return 0;
}
