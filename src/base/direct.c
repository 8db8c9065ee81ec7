// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/direct.h"

#include <sys/syscall.h>
#include <unistd.h>

int direct_setsockopt(int fd, int level, int name, const void *value, socklen_t size)
{
    return (int)syscall(SYS_setsockopt, fd, level, name, value, size);
}

int direct_getsockopt(int fd, int level, int name, void *value, socklen_t size)
{
    return (int)syscall(SYS_getsockopt, fd, level, name, value, &size);
}

int direct_socketpair(int domain, int type, int pair[2])
{
    return (int)syscall(SYS_socketpair, domain, type, 0, pair);
}
