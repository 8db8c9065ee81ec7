// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds and creates the daemon's directory under /run. */
#include "base/runtime.h"

#include <errno.h>

static const char *directory(void)
{
    const char *path = g_getenv("RUNTIME_DIRECTORY");

    return path && *path ? path : "/run/tlshd";
}

char *runtime_path(const char *name)
{
    return g_build_filename(directory(), name, NULL);
}

bool runtime_create(GError **error)
{
    if (g_mkdir_with_parents(directory(), 0755) != 0)
        return fail_errno(error, errno, directory());
    return true;
}
