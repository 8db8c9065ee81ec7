// SPDX-License-Identifier: GPL-2.0-or-later
/* A working directory that goes when the test program ends. GLib 2.74's isolated ones leak. */
#pragma once

#include <glib/gstdio.h>

static char *scratch_directory;

static inline void scratch_enter(void)
{
    scratch_directory = g_dir_make_tmp("tlshd-XXXXXX", NULL);
    g_assert_no_errno(g_chdir(scratch_directory));
}

static inline void scratch_leave(void)
{
    g_autoptr(GDir) directory = g_dir_open(".", 0, NULL);

    for (const char *name; (name = g_dir_read_name(directory));)
        g_assert_no_errno(g_remove(name));
    g_assert_no_errno(g_rmdir(scratch_directory));
    g_free(scratch_directory);
}
