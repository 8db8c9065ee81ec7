// SPDX-License-Identifier: GPL-2.0-or-later
/* Address literals, read and written. */
#include "base/address.h"

#include <glib.h>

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

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/address/literals", test_addresses);
    g_test_add_func("/address/round-trip", test_addresses_round_trip);
    return g_test_run();
}
