// SPDX-License-Identifier: GPL-2.0-or-later
/* Visits to other network namespaces. A socket stays in the one in which it was made. */
#pragma once

#include "base/cause.h"

#include <stdint.h>

#define NETNS_OURS "/proc/self/ns/net"

/* A number that no other living namespace has, or 0 if @path is no namespace. */
uint64_t netns_id(const char *path);

/* Moves to the namespace @id, which is at @path. Returns what netns_return() needs, or -1. */
MUST_CHECK int netns_enter(const char *path, uint64_t id, GError **error);
void netns_return(int home);
