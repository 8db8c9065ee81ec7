// SPDX-License-Identifier: GPL-2.0-or-later
#include "ipc/descriptor.h"

#include "base/retry.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* Exactly one descriptor fits: the kernel closes any more and sets MSG_CTRUNC. */
#define CONTROL_LENGTH CMSG_LEN(sizeof(int))

typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
} Ancillary;

int descriptor_send(int socket, struct iovec *parts, size_t count, int fd, int flags)
{
    struct msghdr header = { .msg_iov = parts, .msg_iovlen = count };
    Ancillary control = { .space = { 0 } };

    if (fd >= 0) {
        control.header.cmsg_len = CONTROL_LENGTH;
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
        header.msg_control = &control;
        header.msg_controllen = sizeof(control);
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &header, flags | MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

ssize_t descriptor_receive(int socket, struct iovec *into, int flags, int *fd, int *seen)
{
    Ancillary control = { .space = { 0 } };
    struct msghdr header = {
        .msg_iov = into,
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = CONTROL_LENGTH,
    };
    ssize_t size = TEMP_FAILURE_RETRY(recvmsg(socket, &header, flags | MSG_CMSG_CLOEXEC));

    *fd = -1;
    *seen = header.msg_flags;
    if (size >= 0 && control.header.cmsg_len == CONTROL_LENGTH &&
        control.header.cmsg_type == SCM_RIGHTS)
        memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
    return size;
}
