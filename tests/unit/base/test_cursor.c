// SPDX-License-Identifier: GPL-2.0-or-later
/* A cursor reads nothing past its end. */
#include "base/cursor.h"

#include <glib.h>

static void test_cursor_stops_at_the_end(void)
{
    static const uint8_t bytes[] = { 0, 1, 'a', 0, 2, 'b' };
    Cursor cursor = { bytes, sizeof(bytes) }, vector = { 0 };

    g_assert_true(cursor_vector(&cursor, 2, &vector));
    g_assert_cmpmem(vector.data, vector.size, "a", 1);
    g_assert_false(cursor_vector(&cursor, 2, &vector));
    g_assert_cmpuint(cursor.size, ==, 3);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/cursor/stops-at-the-end", test_cursor_stops_at_the_end);
    return g_test_run();
}
