// SPDX-License-Identifier: GPL-2.0-or-later
/* The service tlshd-fetch and its clients both use these for its socket. */
#pragma once

#include "ipc/message.h"

#include <sys/un.h>

MUST_CHECK bool fetch_socket_address(struct sockaddr_un *address, const char *path, GError **error);

/* Connects without waiting, and says which version we are. Returns the socket, or -1. */
MUST_CHECK int fetch_socket_connect(const char *path, GError **error);

/* Returns the cause of a lookup of @kind that gets no answer. */
static inline Cause fetch_socket_cause(LookupKind kind)
{
    return kind == LOOKUP_OCSP ? CAUSE_OCSP_UNAVAILABLE : CAUSE_DNS_UNAVAILABLE;
}
