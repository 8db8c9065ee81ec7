// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Compares each connection with the latest answer about its peer, and asks again when that is old.
 */
#include "supervisor/connections/ocsp_repeats.h"

#include "base/loop.h"

#define MAX_QUERIES_PER_TICK 50

static AnswerStatus status_now(const Answer *answer)
{
    if (answer->status != ANSWER_REVOKED && time(NULL) > answer->validity.until)
        return ANSWER_NONE;
    return answer->status;
}

/* A stapled response saves the first query, as a fetched one would. */
static bool rests_on_staple(const Connection *connection, const Config *config)
{
    int64_t since = connection->ends.since;

    return time(NULL) <
           since + MIN(config->fetch_interval_s, (connection->stapled_until - since) / 2);
}

void ocsp_repeats_tick(const Registry *registry, Lookups *lookups, const Config *config)
{
    g_autoptr(GPtrArray) all = config_needs_fetch(config) ? registry_list(registry) : NULL;
    unsigned queries = 0;

    for (unsigned i = 0; all && i < all->len; i++) {
        Connection *connection = all->pdata[i];
        const Answer *answer = lookups_known(lookups, &connection->ocsp);

        if (!connection->ocsp.has_responder || connection->misses > 0)
            continue;
        if (answer && status_now(answer) != connection->ocsp_status) {
            connection->ocsp_status = status_now(answer);
            connection->ocsp_changed_us = loop_now_us();
        }
        if (queries < MAX_QUERIES_PER_TICK &&
            !(connection->stapled_until && rests_on_staple(connection, config)) &&
            lookups_is_due(lookups, &connection->ocsp)) {
            HandshakeParams params = connection_params(connection);

            lookups_repeat(lookups, &params, &connection->ocsp, connection->handshake->info.chain);
            queries++;
        }
    }
}
