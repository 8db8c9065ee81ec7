// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A descriptor that is declared with AUTO_FD closes at the end of its scope. GLib has g_autofd only
 * from 2.76.
 */
#pragma once

#include <glib.h>
#include <unistd.h>

static inline void fd_clear(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static inline int fd_steal(int *fd)
{
    int stolen = *fd;

    *fd = -1;
    return stolen;
}

#define AUTO_FD __attribute__((cleanup(fd_clear)))
