// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/loop.h"
#include "supervisor/requests/ticket_key.h"

#include <string.h>

static void test_rotation(void)
{
    const uint64_t start_us = 5 * SEC, lifetime_us = TICKET_LIFETIME_S * SEC;
    TicketKey key = { 0 }, first;

    ticket_key_tick(&key, start_us);
    g_assert_true(key.usable);
    first = key;
    ticket_key_tick(&key, start_us + lifetime_us - 1);
    g_assert_cmpmem(key.bytes, sizeof(key.bytes), first.bytes, sizeof(first.bytes));
    ticket_key_tick(&key, start_us + lifetime_us);
    g_assert_cmpint(memcmp(key.bytes, first.bytes, sizeof(key.bytes)), !=, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/ticket-key/rotation", test_rotation);
    return g_test_run();
}
