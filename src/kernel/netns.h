// SPDX-License-Identifier: GPL-2.0-or-later
/* Visits to other network namespaces. A socket stays in the one in which it was made. */
#pragma once

#include "base/cause.h"

#include <stdint.h>

typedef struct {
    char *path;
    uint64_t id; /* No other living namespace has this number. */
    int fd;      /* It keeps the namespace alive. It is -1 if the path could not be opened. */
    int errnum;  /* If it could not be opened, this says why. */
} Netns;

/*
 * Returns the namespaces that the glob(7) @pattern leads to, each once, as an array of Netns. This
 * process's own may be among them. It waits on every file system on the way, and may run in any
 * thread.
 */
GArray *netns_find(const char *pattern);

/* Returns the id of the namespace that this thread is in. */
uint64_t netns_current_id(void);

/* Moves this thread to @netns. Returns what netns_return() needs, or -1. */
MUST_CHECK int netns_enter(const Netns *netns, GError **error);
void netns_return(int home);
