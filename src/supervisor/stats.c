// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/stats.h"

#include <time.h>

const uint64_t stats_bounds_us[STATS_BUCKETS] = {
    1 * MSEC,   2500,       5 * MSEC, 10 * MSEC,   25 * MSEC, 50 * MSEC, 100 * MSEC,
    250 * MSEC, 500 * MSEC, 1 * SEC,  2500 * MSEC, 5 * SEC,   10 * SEC,
};

const char *limit_name(Limit limit)
{
    static const char *const names[N_LIMITS] = { NULL, "age", "bytes", "certificate", "cipher" };

    return names[limit];
}

Stats *stats_new(void)
{
    Stats *stats = g_new0(Stats, 1);

    stats->started = time(NULL);
    return stats;
}

void stats_free(Stats *stats)
{
    g_queue_clear_full(&stats->failures, g_free);
    g_free(stats);
}

static void add_latency(Latency *latency, uint64_t duration_us)
{
    size_t bucket = 0;

    while (bucket < STATS_BUCKETS && duration_us > stats_bounds_us[bucket])
        bucket++;
    if (bucket < STATS_BUCKETS)
        latency->buckets[bucket]++;
    latency->count++;
    latency->sum_us += duration_us;
}

/* Takes the entry for such a failure out of the queue, or makes one. */
static Failure *take_entry(GQueue *failures, const HandshakeParams *params, uint32_t cause)
{
    for (GList *item = failures->head; item; item = item->next) {
        Failure *failure = item->data;

        if (failure->outcome.cause == cause && failure->params.role == params->role &&
            IN6_ARE_ADDR_EQUAL(&failure->params.peer.ip, &params->peer.ip)) {
            g_queue_delete_link(failures, item);
            return failure;
        }
    }
    if (failures->length == STATS_FAILURES)
        g_free(g_queue_pop_tail(failures));
    return g_new0(Failure, 1);
}

void stats_handshake(Stats *stats, const HandshakeParams *params, const Outcome *outcome,
                     uint64_t duration_us)
{
    Failure *failure;

    stats->handshakes[params->role][params->mode][outcome->cause]++;
    if (outcome->cause == CAUSE_NONE) {
        add_latency(&stats->latency[params->role], duration_us);
        return;
    }
    failure = take_entry(&stats->failures, params, outcome->cause);
    *failure = (Failure){ failure->count + 1, time(NULL), *params, *outcome };
    g_queue_push_head(&stats->failures, failure);
}
