// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Socket calls for sandboxed code. On i386 and s390x the C library sends these through
 * socketcall(2), whose arguments no seccomp filter can see, so the filter forbids that way.
 */
#pragma once

#include <sys/socket.h>

int direct_setsockopt(int fd, int level, int name, const void *value, socklen_t size);
int direct_getsockopt(int fd, int level, int name, void *value, socklen_t size);
int direct_socketpair(int domain, int type, int pair[2]);
