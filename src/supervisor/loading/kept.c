// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/loading/kept.h"

#include "base/notify.h"

#include <sys/stat.h>

/* A snapshot's layout can differ between any two builds, so the name says which one wrote it. */
static const char *name_for_this_build(void)
{
    static char name[64];
    struct stat st;

    if (!*name && stat("/proc/self/exe", &st) == 0)
        g_snprintf(name, sizeof(name), "snapshot-%jd-%jd", (intmax_t)st.st_size,
                   (intmax_t)st.st_mtime);
    return name;
}

int kept_snapshot_take(void)
{
    return notify_take_fd(name_for_this_build());
}

void kept_snapshot_replace(int exported_fd)
{
    if (*name_for_this_build())
        notify_store_fd(name_for_this_build(), exported_fd);
}
