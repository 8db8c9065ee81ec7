// SPDX-License-Identifier: GPL-2.0-or-later
/* Which kernels may get TLS_RX_EXPECT_NO_PAD. */
#include "../fail.h"
#include "tls/session/padding.h"

static void expect(const char *releases, bool safe)
{
    g_auto(GStrv) list = g_strsplit(releases, " ", 0);

    for (char **release = list; *release; release++) {
        if (padding_kernel_is_safe(*release) != safe)
            test_fail("%s counts as %s", *release, safe ? "unsafe" : "safe");
    }
}

static void test_releases(void)
{
    expect("6.12.114 6.12.117+deb13-amd64 6.12.1000 6.18.45 6.18.100-1 7.1.9 7.1.10", true);
    expect("7.2.0 7.3.4+deb13-amd64 7.10.1 10.0.0", true);
    expect("6.12.113+deb13-amd64 6.12.9 6.12.0-200.el10.x86_64 6.18.44 6.18.5 7.1.8", false);
    expect("5.14.0-600.el9 6.1.200 6.8.0-120-generic 6.19.14 7.0.0-15 7.2.0-rc3 unknown", false);
    g_assert_false(padding_kernel_is_safe(""));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/padding/releases", test_releases);
    return g_test_run();
}
