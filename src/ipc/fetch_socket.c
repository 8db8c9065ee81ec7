// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds tlshd-fetch, and greets it. */
#include "ipc/fetch_socket.h"

#include "base/fd.h"

#include <errno.h>
#include <sys/socket.h>

bool fetch_socket_address(struct sockaddr_un *address, const char *path, GError **error)
{
    *address = (struct sockaddr_un){ .sun_family = AF_UNIX };
    if (g_strlcpy(address->sun_path, path, sizeof(address->sun_path)) >= sizeof(address->sun_path))
        return config_error(error, "%s is longer than the %zu bytes of a socket's path", path,
                            sizeof(address->sun_path) - 1);
    return true;
}

int fetch_socket_connect(const char *path, GError **error)
{
    AUTO_FD int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    HelloBody hello = { TLSHD_VERSION };
    struct sockaddr_un address;
    int result;

    if (!fetch_socket_address(&address, path, error))
        return -1;
    if (fd < 0 || connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
        result = -errno;
    else
        result = message_send(fd, &(Message){ .type = MESSAGE_HELLO, .body = &hello }, 0);
    if (result == 0)
        return fd_steal(&fd);
    g_set_error(error, CAUSE_ERROR, CAUSE_PEER_CLOSED, "tlshd-fetch does not answer on %s: %s",
                path, g_strerror(-result));
    return -1;
}
