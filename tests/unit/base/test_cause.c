// SPDX-License-Identifier: GPL-2.0-or-later
/* The table of causes is whole, and tells the kernel nothing harmful. */
#include "base/cause.h"

#include <errno.h>

static void test_every_cause_has_a_safe_status(void)
{
    for (Cause cause = 0; cause < N_CAUSES; cause++) {
        const CauseInfo *info = cause_info(cause);

        g_assert_nonnull(info->name);
        if (cause == CAUSE_NONE)
            continue;
        g_assert_nonnull(info->remedy);
        g_assert_cmpstr(cause_status_name(cause), !=, "0");
        g_assert_true(info->status == ETIMEDOUT || info->status == EACCES ||
                      info->status == EOPNOTSUPP);
    }
    g_assert_cmpint(cause_info(0)->status, !=, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/cause/safe-status", test_every_cause_has_a_safe_status);
    return g_test_run();
}
