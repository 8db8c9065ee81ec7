// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/control/status.h"

#include "base/log.h"
#include "kernel/kdtls.h"
#include "kernel/ktls.h"
#include "supervisor/connections/connections.h"

#include <unistd.h>

static const char *const slot_names[N_SLOTS] = {
    [SLOT_ANCHORS] = "truststore",
    [SLOT_CRL] = "crl",
    [SLOT_IDENTITY + IDENTITY_CLASSICAL] = "certificate",
    [SLOT_IDENTITY + IDENTITY_POST_QUANTUM] = "pq-certificate",
};

void status_add_time(GVariantBuilder *dict, const char *name, int64_t time)
{
    if (time)
        dict_number(dict, name, time);
    else
        dict_null(dict, name);
}

unsigned status_list_problems(GVariantBuilder *list, const GPtrArray *problems)
{
    for (unsigned i = 0; i < problems->len; i++) {
        const Problem *problem = problems->pdata[i];
        GVariantBuilder entry = DICT_INIT;

        dict_text(&entry, "name", problem_info(problem->kind)->name);
        dict_text(&entry, "severity", severity_name(problem->severity));
        dict_text(&entry, "text", problem->text);
        dict_text(&entry, "remedy", problem_info(problem->kind)->remedy);
        list_append(list, &entry);
    }
    return problems_count(problems, SEVERITY_ERROR);
}

unsigned status_list_reload_problems(Supervisor *supervisor, GVariantBuilder *list)
{
    g_autoptr(GPtrArray) problems = health_after_reload(supervisor->health);

    return status_list_problems(list, problems);
}

static void describe_credential(GVariantBuilder *list, const Snapshot *snapshot,
                                const Profile *profile, Slot slot)
{
    Credential *credential = snapshot_credential(snapshot, profile, slot);
    const Identity *identity =
        slot >= SLOT_IDENTITY && credential->data ? credential_identity(credential, NULL) : NULL;
    GVariantBuilder entry = DICT_INIT;

    dict_text(&entry, "section", profile->section);
    dict_text(&entry, "role", role_name(profile->role));
    dict_text(&entry, "kind", slot_names[slot]);
    dict_text(&entry, "source", credential->source);
    if (credential->error)
        dict_text(&entry, "state", credential->data ? "stale" : "missing");
    else
        dict_text(&entry, "state", "ok");
    dict_text(&entry, "subject", identity ? identity->subject : NULL);
    status_add_time(&entry, "expires",
                    g_array_index(snapshot->expiries, int64_t, profile->index *N_SLOTS + slot));
    list_append(list, &entry);
}

static void describe_credentials(GVariantBuilder *dict, const Snapshot *snapshot)
{
    GVariantBuilder list = LIST_INIT;

    for (unsigned i = 0; i < snapshot->config->profiles->len; i++) {
        const Profile *profile = snapshot->config->profiles->pdata[i];

        for (Slot slot = 0; slot < N_SLOTS; slot++) {
            if (snapshot_credential(snapshot, profile, slot))
                describe_credential(&list, snapshot, profile, slot);
        }
    }
    dict_nest(dict, "credentials", &list);
}

static void describe_kernel(GVariantBuilder *dict, const Connections *connections)
{
    GVariantBuilder kernel = DICT_INIT;

    dict_flag(&kernel, "ktls", ktls_is_loaded());
    dict_flag(&kernel, "kdtls", kdtls_is_loaded());
    dict_flag(&kernel, "sock_diag", !connections->list_error);
    dict_flag(&kernel, "sock_destroy", !connections->close_error);
    dict_nest(dict, "kernel", &kernel);
}

/* Successes are always listed, so that a rate can be taken from the first. */
static void list_outcomes(GVariantBuilder *list, Role role, Mode mode,
                          const uint64_t counts[N_CAUSES])
{
    for (Cause cause = 0; cause < N_CAUSES; cause++) {
        GVariantBuilder entry = DICT_INIT;

        if (counts[cause] == 0 && cause != CAUSE_NONE)
            continue;
        dict_text(&entry, "role", role_name(role));
        dict_text(&entry, "mode", mode_name(mode));
        dict_text(&entry, "result", cause == CAUSE_NONE ? "ok" : "failed");
        dict_text(&entry, "cause", cause_info(cause)->name);
        dict_number(&entry, "count", (int64_t)counts[cause]);
        list_append(list, &entry);
    }
}

static void list_latency(GVariantBuilder *list, Role role, const Latency *latency)
{
    GVariantBuilder entry = DICT_INIT, buckets = LIST_INIT;
    uint64_t so_far = 0;

    for (size_t i = 0; i < STATS_BUCKETS; i++) {
        GVariantBuilder bucket = DICT_INIT;

        so_far += latency->buckets[i];
        dict_number(&bucket, "up_to_usec", (int64_t)stats_bounds_us[i]);
        dict_number(&bucket, "count", (int64_t)so_far);
        list_append(&buckets, &bucket);
    }
    dict_text(&entry, "role", role_name(role));
    dict_number(&entry, "count", (int64_t)latency->count);
    dict_number(&entry, "sum_usec", (int64_t)latency->sum_us);
    dict_nest(&entry, "buckets", &buckets);
    list_append(list, &entry);
}

static void describe_handshakes(GVariantBuilder *dict, const Supervisor *supervisor)
{
    GVariantBuilder handshakes = DICT_INIT, outcomes = LIST_INIT, latency = LIST_INIT;

    for (Role role = 0; role < N_ROLES; role++) {
        for (Mode mode = 0; mode < N_MODES; mode++)
            list_outcomes(&outcomes, role, mode, supervisor->stats->handshakes[role][mode]);
        list_latency(&latency, role, &supervisor->stats->latency[role]);
    }
    dict_number(&handshakes, "in_flight", g_hash_table_size(supervisor->requests));
    dict_nest(&handshakes, "outcomes", &outcomes);
    dict_nest(&handshakes, "latency", &latency);
    dict_nest(dict, "handshakes", &handshakes);
}

static void list_closed(GVariantBuilder *list, const char *cause, uint64_t count)
{
    GVariantBuilder entry = DICT_INIT;

    dict_text(&entry, "cause", cause);
    dict_number(&entry, "count", (int64_t)count);
    list_append(list, &entry);
}

static void describe_limits(GVariantBuilder *sessions, const Stats *stats, const ScanTotals *totals)
{
    GVariantBuilder limits = LIST_INIT, named = LIST_INIT;

    for (Limit limit = LIMIT_NONE + 1; limit < N_LIMITS; limit++) {
        GVariantBuilder entry = DICT_INIT;

        dict_text(&entry, "limit", limit_name(limit));
        dict_number(&entry, "over", totals->over_limit[limit]);
        dict_number(&entry, "renewed", (int64_t)stats->renewed[limit]);
        list_append(&limits, &entry);
    }
    for (unsigned i = 0; i < totals->n_named; i++) {
        const OverLimit *session = &totals->named[i];
        GVariantBuilder entry = DICT_INIT;

        dict_number(&entry, "id", (int64_t)session->socket.cookie);
        dict_text(&entry, "peer", address_host(&session->socket.peer).text);
        dict_text(&entry, "limit", limit_name(session->limit));
        dict_number(&entry, "bytes", (int64_t)session->bytes);
        list_append(&named, &entry);
    }
    dict_number(sessions, "most_key_bytes", (int64_t)totals->most_bytes);
    dict_number(sessions, "oldest_key_seconds", totals->oldest_s);
    dict_nest(sessions, "limits", &limits);
    dict_nest(sessions, "over_limit", &named);
}

static void describe_sessions(GVariantBuilder *dict, const Supervisor *supervisor,
                              const ScanTotals *totals)
{
    GVariantBuilder sessions = DICT_INIT, closed = LIST_INIT;
    const Stats *stats = supervisor->stats;

    for (Cause cause = 0; cause < N_CAUSES; cause++) {
        if (stats->closed[cause] > 0 || cause == CAUSE_CERT_REVOKED)
            list_closed(&closed, cause_info(cause)->name, stats->closed[cause]);
    }
    list_closed(&closed, STATS_KILLED, stats->killed);
    dict_number(&sessions, "live", totals->live);
    dict_number(&sessions, "foreign", totals->foreign);
    dict_number(&sessions, "flagged", totals->flagged);
    dict_number(&sessions, "unchecked", rechecker_backlog(supervisor->connections->rechecker));
    status_add_time(&sessions, "first_expiry", totals->first_expiry);
    dict_nest(&sessions, "closed", &closed);
    describe_limits(&sessions, stats, totals);
    dict_nest(dict, "sessions", &sessions);
}

static void describe_failures(GVariantBuilder *dict, const Stats *stats)
{
    GVariantBuilder list = LIST_INIT;

    for (const GList *item = stats->failures.head; item; item = item->next) {
        const Failure *failure = item->data;
        const CauseInfo *info = cause_info(failure->outcome.cause);
        GVariantBuilder entry = DICT_INIT;

        dict_number(&entry, "time", failure->time);
        dict_number(&entry, "count", (int64_t)failure->count);
        dict_text(&entry, "role", role_name(failure->params.role));
        dict_text(&entry, "mode", mode_name(failure->params.mode));
        dict_text(&entry, "peer", address_host(&failure->params.peer).text);
        dict_number(&entry, "peer_port", failure->params.peer.port);
        dict_text(&entry, "peer_name", failure->params.peer_name);
        dict_text(&entry, "identity", failure->outcome.identity);
        dict_text(&entry, "cause", info->name);
        dict_text(&entry, "refused_by", info->refused_by);
        dict_text(&entry, "detail", failure->outcome.detail);
        dict_text(&entry, "remedy", info->remedy);
        list_append(&list, &entry);
    }
    dict_nest(dict, "failures", &list);
}

void status_describe(Supervisor *supervisor, const ScanTotals *totals, GVariantBuilder *dict)
{
    const Snapshot *snapshot = supervisor->loader->snapshot;
    g_autoptr(GPtrArray) problems = health_review(supervisor->health, totals);
    GVariantBuilder list = LIST_INIT;

    dict_text(dict, "version", TLSHD_VERSION);
    dict_number(dict, "pid", getpid());
    dict_number(dict, "started", supervisor->stats->started);
    dict_text(dict, "config", snapshot->config->path);
    dict_number(dict, "log_lines_lost", (int64_t)log_lost());
    describe_kernel(dict, supervisor->connections);
    describe_credentials(dict, snapshot);
    dict_flag(dict, "healthy", status_list_problems(&list, problems) == 0);
    dict_nest(dict, "problems", &list);
    describe_handshakes(dict, supervisor);
    describe_sessions(dict, supervisor, totals);
    describe_failures(dict, supervisor->stats);
}
