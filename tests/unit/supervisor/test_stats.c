// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/stats.h"

static void fail_from(Stats *stats, uint8_t host, Cause cause)
{
    const HandshakeParams params = { .peer.ip.s6_addr[15] = host };
    const Outcome outcome = { .cause = cause };

    stats_handshake(stats, &params, &outcome, 0);
}

static void test_retries_hide_no_other_failure(void)
{
    Stats *stats = stats_new();
    const Failure *oldest, *latest;

    fail_from(stats, 1, CAUSE_CERT_NAME);
    for (int i = 0; i < 100; i++)
        fail_from(stats, 2, CAUSE_TIMEOUT);
    oldest = g_queue_peek_tail(&stats->failures);
    latest = g_queue_peek_head(&stats->failures);
    g_assert_cmpuint(oldest->outcome.cause, ==, CAUSE_CERT_NAME);
    g_assert_cmpuint(latest->count, ==, 100);
    for (uint8_t host = 3; host < 100; host++)
        fail_from(stats, host, CAUSE_TIMEOUT);
    g_assert_cmpuint(stats->failures.length, ==, STATS_FAILURES);
    stats_free(stats);
}

static void test_buckets_include_their_bound(void)
{
    const uint64_t durations_us[] = { 1000, 1001, 10 * SEC + 1 };
    const Outcome outcome = { .cause = CAUSE_NONE };
    const HandshakeParams params = { .role = ROLE_SERVER };
    Stats *stats = stats_new();
    const Latency expected = { { 1, 1 }, 3, 10 * SEC + 2002 };

    for (size_t i = 0; i < G_N_ELEMENTS(durations_us); i++)
        stats_handshake(stats, &params, &outcome, durations_us[i]);
    g_assert_cmpmem(&stats->latency[ROLE_SERVER], sizeof(Latency), &expected, sizeof(Latency));
    stats_free(stats);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/stats/retries_hide_no_other_failure", test_retries_hide_no_other_failure);
    g_test_add_func("/stats/buckets_include_their_bound", test_buckets_include_their_bound);
    return g_test_run();
}
