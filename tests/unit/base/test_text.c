// SPDX-License-Identifier: GPL-2.0-or-later
/* Any bytes become one line of printable text. */
#include "base/text.h"

#include <string.h>

static void test_escape(void)
{
    static const char *const cases[][2] = {
        { "CN=Zo\xc3\xab \xe6\x9d\xb1", "CN=Zo\xc3\xab \xe6\x9d\xb1" },
        { "a\nPRIORITY=0", "a\\x0aPRIORITY=0" },
        { "\x1b[2J\x7f", "\\x1b[2J\\x7f" },
        { "\xc2\x9b", "\\xc2\\x9b" },          /* the one-character CSI */
        { "\xe2\x80\xa8", "\\xe2\\x80\\xa8" }, /* line separator */
        { "\xff\xc3", "\\xff\\xc3" },
        { "\xc0\x8a", "\\xc0\\x8a" }, /* an overlong newline */
    };
    const char right_to_left[] = { '\xe2', '\x80', '\xae', '\0' };
    g_autofree char *with_nul = text_escape(right_to_left, sizeof(right_to_left));

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *escaped = text_escape(cases[i][0], strlen(cases[i][0]));

        g_assert_cmpstr(escaped, ==, cases[i][1]);
    }
    g_assert_cmpstr(with_nul, ==, "\\xe2\\x80\\xae\\x00");
}

static void test_escape_any_bytes(void)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(1);

    for (int round = 0; round < 20000; round++) {
        g_autofree char *once = NULL;
        g_autofree char *twice = NULL;
        char bytes[8];

        for (size_t i = 0; i < sizeof(bytes); i++)
            bytes[i] = (char)g_rand_int(chance);
        once = text_escape(bytes, sizeof(bytes));
        twice = text_escape(once, strlen(once));
        g_assert_true(g_utf8_validate(once, -1, NULL));
        g_assert_cmpstr(once, ==, twice);
        for (const char *c = once; *c; c = g_utf8_next_char(c))
            g_assert_true(g_unichar_isprint(g_utf8_get_char(c)));
    }
}

static void test_copy_marks_a_cut(void)
{
    char field[8];

    TEXT_SET(field, "1234567");
    g_assert_cmpstr(field, ==, "1234567");
    TEXT_SET(field, "12345678");
    g_assert_cmpstr(field, ==, "1234...");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/text/escape", test_escape);
    g_test_add_func("/text/escape-any-bytes", test_escape_any_bytes);
    g_test_add_func("/text/copy-marks-a-cut", test_copy_marks_a_cut);
    return g_test_run();
}
