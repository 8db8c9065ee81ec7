// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/fd.h"
#include "kernel/kdtls.h"

#include <sys/socket.h>

/* The VM's consumer cannot show this, since it needs the module itself. */
static void test_without_module(void)
{
    AUTO_FD int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    g_autoptr(GError) error = NULL;

    if (g_file_test("/proc/net/kdtls_stat", G_FILE_TEST_EXISTS)) {
        g_test_skip("this machine has kdtls loaded");
        return;
    }
    g_assert_false(kdtls_check(fd, &error));
    g_assert_error(error, CAUSE_ERROR, CAUSE_UNSUPPORTED);
    g_assert_nonnull(strstr(error->message, "modprobe kdtls"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/kdtls/without-module", test_without_module);
    return g_test_run();
}
