// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/address.h"
#include "base/cause.h"
#include "base/cursor.h"
#include "base/text.h"

#include <errno.h>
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

static void test_addresses(void)
{
    static const char *const cases[][2] = {
        { "192.0.2.1", "192.0.2.1:0" },
        { "::ffff:192.0.2.1", "192.0.2.1:0" },
        { "FD00:0::30", "[fd00::30]:0" },
        { "[fd00::30]", "[fd00::30]:0" },
        { "fe80::1%eth0", "[fe80::1]:0" },
        { "nfs.test", NULL },
        { "192.0.2", NULL },
        { "[192.0.2.1]", NULL },
        { "", NULL },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Address address;

        g_assert_cmpint(address_parse(&address, cases[i][0]), ==, cases[i][1] != NULL);
        if (cases[i][1]) {
            AddressText text = address_text(&address);

            g_assert_cmpstr(text.text, ==, cases[i][1]);
        }
    }
}

static void test_addresses_round_trip(void)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(2);

    for (int round = 0; round < 20000; round++) {
        Address address = { .ip.s6_addr = { [10] = 0xff, [11] = 0xff } }, parsed;

        for (size_t i = round % 2 ? 12 : 0; i < 16; i++)
            address.ip.s6_addr[i] = g_rand_boolean(chance) ? 0 : (uint8_t)g_rand_int(chance);
        g_assert_true(address_parse(&parsed, address_host(&address).text));
        g_assert_cmpmem(&parsed.ip, sizeof(parsed.ip), &address.ip, sizeof(address.ip));
    }
}

static void test_cursor_stops_at_the_end(void)
{
    static const uint8_t bytes[] = { 0, 1, 'a', 0, 2, 'b' };
    Cursor cursor = { bytes, sizeof(bytes) }, vector = { 0 };

    g_assert_true(cursor_vector(&cursor, 2, &vector));
    g_assert_cmpmem(vector.data, vector.size, "a", 1);
    g_assert_false(cursor_vector(&cursor, 2, &vector));
    g_assert_cmpuint(cursor.size, ==, 3);
}

static void test_every_cause_has_a_safe_status(void)
{
    for (Cause cause = 0; cause < N_CAUSES; cause++) {
        const CauseInfo *info = cause_info(cause);

        g_assert_nonnull(info->name);
        if (cause == CAUSE_NONE)
            continue;
        g_assert_nonnull(info->remedy);
        g_assert_true(info->status == ETIMEDOUT || info->status == EACCES ||
                      info->status == EOPNOTSUPP);
    }
    g_assert_cmpint(cause_info(0)->status, !=, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/text/escape", test_escape);
    g_test_add_func("/text/escape-any-bytes", test_escape_any_bytes);
    g_test_add_func("/text/copy-marks-a-cut", test_copy_marks_a_cut);
    g_test_add_func("/address/literals", test_addresses);
    g_test_add_func("/address/round-trip", test_addresses_round_trip);
    g_test_add_func("/cursor/stops-at-the-end", test_cursor_stops_at_the_end);
    g_test_add_func("/cause/safe-status", test_every_cause_has_a_safe_status);
    return g_test_run();
}
