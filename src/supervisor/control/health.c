// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/control/health.h"

#include "base/text.h"
#include "creds/advice.h"
#include "findings/findings.h"
#include "kernel/socket.h"
#include "supervisor/connections/connections.h"
#include "supervisor/connections/limits.h"
#include "supervisor/requests/namespaces.h"
#include "supervisor/requests/request.h"

#include <inttypes.h>
#include <time.h>

#define PERIOD_US (600 * SEC)

struct Health {
    Supervisor *supervisor;
    bool is_logged[N_PROBLEM_KINDS]; /* This goes by kind, since the texts hold changing counts. */

    /* These are for the scans that it starts by itself. */
    ScanTotals totals;
    bool is_scanning;
    uint64_t due_us;
    uint64_t generation;
    bool recheck_was_failing;
    uint64_t fetch_trouble; /* This has a bit for each kind of problem with tlshd-fetch at the last
                               scan. */

    /* These are the cookies of the sockets whose handshakes were under way at this request. */
    GHashTable *in_flight;
    uint64_t in_flight_as_of;
};

/* A socket has its keys a moment before its worker's verdict enters it in the registry. */
static bool is_in_flight(Health *health, uint64_t cookie)
{
    const Supervisor *supervisor = health->supervisor;

    if (health->in_flight_as_of != supervisor->last_request_id) {
        g_autoptr(GList) requests = g_hash_table_get_values(supervisor->requests);

        g_hash_table_remove_all(health->in_flight);
        for (const GList *item = requests; item; item = item->next) {
            uint64_t each = socket_cookie(((const Request *)item->data)->fd);

            g_hash_table_add(health->in_flight, g_memdup2(&each, sizeof(each)));
        }
        health->in_flight_as_of = supervisor->last_request_id;
    }
    return g_hash_table_size(supervisor->requests) > 0 &&
           g_hash_table_contains(health->in_flight, &cookie);
}

static bool is_on_system_trust(const Config *config, const Connection *connection)
{
    const HandshakeInfo *info = &connection->handshake->info;
    HandshakeParams params = connection_params(connection);

    if (info->role != ROLE_CLIENT || info->mode == MODE_PSK || info->by_dane)
        return false;
    return !config_profile(config, &params)->truststore;
}

static void count_limits(ScanTotals *totals, const Config *config, const LiveSocket *live)
{
    const Connection *connection = live->connection;
    Limit limit = limits_passed(config, live);
    uint64_t bytes = limits_bytes(live->socket);

    totals->over_limit[limit]++;
    totals->most_bytes = MAX(totals->most_bytes, bytes);
    if (connection && !connection->handshake->info.datagram)
        totals->oldest_s = MAX(totals->oldest_s, limits_age_us(connection) / (int64_t)SEC);
    if (limit != LIMIT_NONE && totals->n_named < TOTALS_MAX_NAMED)
        totals->named[totals->n_named++] = (OverLimit){ live->socket->id, limit, bytes };
}

static void count_expiry(ScanTotals *totals, const Connection *connection)
{
    int64_t now = time(NULL);

    if (!connection->expires)
        return;
    if (!totals->first_expiry || connection->expires < totals->first_expiry)
        totals->first_expiry = connection->expires;
    /* One that has expired is flagged. */
    if (now < connection->notice || now > connection->expires)
        return;
    if (totals->expiring++ == 0 || connection->expires < totals->first_expiring_at) {
        totals->first_expiring = connection->ends.cookie;
        totals->first_expiring_at = connection->expires;
    }
}

void health_count(Health *health, ScanTotals *totals, const LiveSocket *live)
{
    const Connection *connection = live->connection;

    totals->live++;
    count_limits(totals, health->supervisor->loader->snapshot->config, live);
    if (!connection) {
        totals->foreign += !is_in_flight(health, live->socket->id.cookie);
        return;
    }
    totals->flagged += connection->flag != CAUSE_NONE;
    totals->stuck += connection->is_stuck;
    totals->unchecked += connection->flag == CAUSE_CHILD_DIED;
    totals->system_trust +=
        is_on_system_trust(health->supervisor->loader->snapshot->config, connection);
    count_expiry(totals, connection);
}

static const char *plural(unsigned count)
{
    return count == 1 ? "" : "s";
}

static void add_unenforced(GPtrArray *problems, const ScanTotals *totals)
{
    if (totals->stuck > 0)
        problems_add(problems, PROBLEM_SESSIONS_STUCK,
                     "%u refused session%s could not be closed; see tlshdctl sessions --flagged",
                     totals->stuck, plural(totals->stuck));
    if (totals->unchecked > 0)
        problems_add(problems, PROBLEM_SESSIONS_UNCHECKED, "%u session%s could not be checked",
                     totals->unchecked, plural(totals->unchecked));
}

static void add_of_sessions(const Supervisor *supervisor, const ScanTotals *totals,
                            GPtrArray *problems)
{
    const Rechecker *rechecker = supervisor->connections->rechecker;
    const Config *config = supervisor->loader->snapshot->config;
    const Profile *client = config->profiles->pdata[ROLE_CLIENT];
    g_autofree char *system_trust =
        g_strdup_printf(ADVICE_CLIENT_ON_SYSTEM_TRUST, config->path, client->section);
    g_autofree char *date = text_date(totals->first_expiring_at);
    unsigned flagged = totals->flagged - totals->unchecked;
    unsigned over_limit = totals->over_limit[LIMIT_AGE] + totals->over_limit[LIMIT_BYTES];

    add_unenforced(problems, totals);
    if (rechecker_is_failing(rechecker) && rechecker_backlog(rechecker) + totals->unchecked > 0)
        problems_add(
            problems, PROBLEM_RECHECK_FAILING,
            "The worker that checks live sessions does not run, so revoked or denied peers stay connected");
    if (totals->foreign > 0)
        problems_add(
            problems, PROBLEM_SESSIONS_UNJUDGED,
            "This daemon did not judge %u live session%s, so no CRL or deny rule applies to them",
            totals->foreign, plural(totals->foreign));
    if (flagged > 0)
        problems_add(problems, PROBLEM_SESSIONS_FLAGGED,
                     "The configuration would no longer allow %u live session%s", flagged,
                     plural(flagged));
    if (over_limit > 0)
        problems_add(problems, PROBLEM_SESSIONS_OVER_LIMIT,
                     "The keys of %u live session%s are past tls.max_age or tls.max_bytes",
                     over_limit, plural(over_limit));
    if (totals->expiring > 0)
        problems_add(
            problems, PROBLEM_PEER_EXPIRING,
            "The peer's certificate or its CA expires soon in %u live session%s, first on %s in session %" PRIu64,
            totals->expiring, plural(totals->expiring), date, totals->first_expiring);
    if (totals->system_trust > 0 &&
        !problems_contain(supervisor->loader->snapshot->problems, system_trust))
        problems_add(problems, PROBLEM_SYSTEM_TRUST, "%s", system_trust);
}

static void add_of_tokens(const Snapshot *snapshot, GPtrArray *problems)
{
    for (unsigned i = 0; i < snapshot->slots->len; i++) {
        const Profile *profile = snapshot->config->profiles->pdata[i / N_SLOTS];
        const Credential *credential = snapshot->slots->pdata[i];

        if (credential && !credential->data && credential_awaits_token(credential))
            problems_add(problems, PROBLEM_TOKEN_UNAVAILABLE, "[%s] %s", profile->section,
                         credential->error);
    }
}

static void add_of_fetching(const Supervisor *supervisor, GPtrArray *problems)
{
    const GPtrArray *credentials = supervisor->loader->snapshot->credentials;

    lookups_add_problems(supervisor->lookups, problems);
    for (unsigned i = 0; i < credentials->len; i++) {
        const Credential *credential = credentials->pdata[i];

        if (credential_awaits_download(credential))
            problems_add(problems, PROBLEM_CRL_NOT_DOWNLOADED, "%s; %s", credential->error,
                         credential_fallback_text(credential));
    }
}

/* The parts of the supervisor log these themselves, as they happen. */
static void add_of_parts(const Supervisor *supervisor, const ScanTotals *totals,
                         GPtrArray *problems)
{
    const Connections *connections = supervisor->connections;
    const Snapshot *snapshot = supervisor->loader->snapshot;

    problems_extend(problems, snapshot->problems);
    loader_add_problems(supervisor->loader, problems);
    add_of_tokens(snapshot, problems);
    namespaces_add_problems(supervisor->namespaces, problems);
    if (!supervisor->is_serving)
        problems_add(problems, PROBLEM_STARTING, "tlshd is still starting");
    if (snapshot->config_is_stale && !problems_have(problems, PROBLEM_CONFIG_AWAITS_RELOAD))
        problems_add(problems, PROBLEM_CONFIG_STALE, "The last good configuration stays in use");
    if (registry_problem(connections->registry))
        problems_add(problems, PROBLEM_REGISTRY_FAILED, "%s",
                     registry_problem(connections->registry));
    if (connections->save_error)
        problems_add(problems, PROBLEM_REGISTRY_UNSAVED, "%s", connections->save_error);
    if (connections->close_error || totals->error)
        problems_add(problems, PROBLEM_CANNOT_CLOSE, CONNECTIONS_CANNOT_CLOSE,
                     (totals->error ? totals->error : connections->close_error)->message);
}

static void log_new(Health *health, const GPtrArray *problems)
{
    bool is_present[N_PROBLEM_KINDS] = { false };

    for (unsigned i = 0; i < problems->len; i++) {
        const Problem *problem = problems->pdata[i];

        is_present[problem->kind] = true;
        if (!health->is_logged[problem->kind])
            problem_log(problem->kind, problem->text);
    }
    memcpy(health->is_logged, is_present, sizeof(is_present));
}

GPtrArray *health_review(Health *health, const ScanTotals *totals)
{
    const Supervisor *supervisor = health->supervisor;
    g_autoptr(GPtrArray) found_here = problems_new();
    GPtrArray *problems = problems_new();

    findings_add_host(supervisor->loader->snapshot->config, supervisor->keyrings, found_here);
    add_of_sessions(supervisor, totals, found_here);
    add_of_fetching(supervisor, found_here);
    log_new(health, found_here);

    add_of_parts(supervisor, totals, problems);
    problems_extend(problems, found_here);
    problems_escalate(problems, ERROR_IN_STATUS);
    return problems;
}

GPtrArray *health_after_reload(const Health *health)
{
    const Supervisor *supervisor = health->supervisor;
    const Snapshot *snapshot = supervisor->loader->snapshot;
    g_autoptr(GPtrArray) all = registry_list(supervisor->connections->registry);
    GPtrArray *problems = problems_new();
    ScanTotals totals = { 0 };

    for (unsigned i = 0; i < all->len; i++) {
        const Connection *connection = all->pdata[i];

        totals.stuck += connection->is_stuck && !connection->misses;
        totals.unchecked += connection->flag == CAUSE_CHILD_DIED && !connection->misses;
    }
    problems_extend(problems, snapshot->problems);
    findings_add_host(snapshot->config, supervisor->keyrings, problems);
    namespaces_add_problems(supervisor->namespaces, problems);
    add_unenforced(problems, &totals);
    if (supervisor->connections->list_error)
        problems_add(problems, PROBLEM_SESSIONS_UNCHECKED,
                     "Live sessions were not checked, because %s",
                     supervisor->connections->list_error->message);
    loader_add_problems(supervisor->loader, problems);
    return problems;
}

static void on_live_socket(void *owner, const LiveSocket *live)
{
    Health *health = owner;

    health_count(health, &health->totals, live);
}

static void on_scanned(void *owner, const GError *error)
{
    Health *health = owner;

    health->is_scanning = false;
    g_ptr_array_unref(health_review(health, &health->totals));
}

static uint64_t find_fetch_trouble(const Supervisor *supervisor)
{
    g_autoptr(GPtrArray) problems = problems_new();
    uint64_t kinds = 0;

    lookups_add_problems(supervisor->lookups, problems);
    for (unsigned i = 0; i < problems->len; i++)
        kinds |= 1ULL << (((const Problem *)problems->pdata[i])->kind - PROBLEM_FETCH_UNREACHABLE);
    return kinds;
}

void health_tick(Health *health)
{
    static const ScanHandlers handlers = { on_live_socket, on_scanned };
    const Supervisor *supervisor = health->supervisor;
    bool recheck_is_failing = rechecker_is_failing(supervisor->connections->rechecker);
    uint64_t fetch_trouble = find_fetch_trouble(supervisor);

    if (health->is_scanning ||
        (loop_now_us() < health->due_us && health->generation == supervisor->loader->generation &&
         health->recheck_was_failing == recheck_is_failing &&
         health->fetch_trouble == fetch_trouble))
        return;
    health->is_scanning = true;
    health->due_us = loop_now_us() + PERIOD_US;
    health->generation = supervisor->loader->generation;
    health->recheck_was_failing = recheck_is_failing;
    health->fetch_trouble = fetch_trouble;
    health->totals = (ScanTotals){ 0 };
    scanner_request(supervisor->connections->scanner, &handlers, health);
}

Health *health_new(Supervisor *supervisor)
{
    Health *health = g_new0(Health, 1);

    health->supervisor = supervisor;
    health->in_flight = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    return health;
}

void health_free(Health *health)
{
    if (!health)
        return;
    if (health->is_scanning)
        scanner_cancel(health->supervisor->connections->scanner, health);
    g_hash_table_unref(health->in_flight);
    g_free(health);
}
