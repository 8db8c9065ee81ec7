// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/requests/handshake_log.h"

#include "base/log.h"
#include "base/loop.h"

#include <inttypes.h>
#include <string.h>

#define MESSAGE_ID_SUCCEEDED "5b1f0c7e9a3d4c62b8e47d21f6a09c13"
#define MESSAGE_ID_FAILED "c94e2a7106bf4d3e95d8137ab2f46e58"
#define MESSAGE_ID_HELD_BACK "7e30d6f8b5144a9cae62094c3d8b71f5"

/* Each cause in each role has its own allowance, so that a flood of one hides no other. */
#define PERIOD_US (10 * SEC)
#define FAILURES_PER_PERIOD 50

typedef struct {
    uint64_t since_us;
    uint64_t count;
} Period;

struct HandshakeLog {
    Period periods[N_ROLES][N_CAUSES];
};

typedef struct {
    char text[24];
} Number;

static Number number(uint64_t value)
{
    Number out;

    g_snprintf(out.text, sizeof(out.text), "%" PRIu64, value);
    return out;
}

static void end_period(Period *period, Role role, Cause cause)
{
    Number held = number(period->count - FAILURES_PER_PERIOD);
    const LogField fields[] = {
        { "MESSAGE_ID", MESSAGE_ID_HELD_BACK },
        { "TLSHD_ROLE", role_name(role) },
        { "TLSHD_CAUSE", cause_info(cause)->name },
        { "TLSHD_HELD_BACK", held.text },
    };

    if (period->count > FAILURES_PER_PERIOD) {
        g_autofree char *message =
            g_strdup_printf("%s more %s handshakes failed (%s) and were not logged", held.text,
                            role_name(role), cause_info(cause)->name);

        log_record(LOG_WARNING, message, fields, G_N_ELEMENTS(fields));
    }
    period->count = 0;
}

static void end_periods(HandshakeLog *log, uint64_t now_us)
{
    for (Role role = 0; role < N_ROLES; role++) {
        for (Cause cause = 0; cause < N_CAUSES; cause++) {
            Period *period = &log->periods[role][cause];

            if (period->count && now_us - period->since_us >= PERIOD_US)
                end_period(period, role, cause);
        }
    }
}

void handshake_log_tick(HandshakeLog *log)
{
    end_periods(log, loop_now_us());
}

HandshakeLog *handshake_log_new(void)
{
    return g_new0(HandshakeLog, 1);
}

void handshake_log_free(HandshakeLog *log)
{
    end_periods(log, UINT64_MAX);
    g_free(log);
}

static bool may_log(HandshakeLog *log, Role role, Cause cause)
{
    Period *period = &log->periods[role][cause];

    if (cause == CAUSE_NONE)
        return true;
    if (period->count++ == 0)
        period->since_us = loop_now_us();
    return period->count <= FAILURES_PER_PERIOD;
}

static void append_all(GString *line, const char *const *parts)
{
    for (; *parts; parts++)
        g_string_append(line, *parts);
}

#define APPEND(line, ...) append_all(line, (const char *const[]){ __VA_ARGS__, NULL })

static void describe_success(GString *line, const HandshakeParams *params, const Outcome *outcome,
                             uint64_t duration_us)
{
    APPEND(line, " succeeded in ", number((duration_us + MSEC / 2) / MSEC).text, " ms: ");
    if (*outcome->identity)
        APPEND(line, params->mode == MODE_PSK ? "PSK \"" : "peer \"", outcome->identity, "\"");
    else
        APPEND(line, "no client certificate");
    if (*outcome->local_identity && params->role == ROLE_CLIENT)
        APPEND(line, ", we sent \"", outcome->local_identity, "\"");
    APPEND(line, ", ", outcome->protocol, " ", outcome->suite, outcome->resumed ? ", resumed" : "");
    if (outcome->by_dane)
        APPEND(line, ", by DANE");
    if (*outcome->ocsp)
        APPEND(line, ", OCSP ", outcome->ocsp);
    if (*outcome->tags)
        APPEND(line, ", tags ", outcome->tags);
    if (*outcome->detail)
        APPEND(line, "; but ", outcome->detail);
}

static void describe_failure(GString *line, const HandshakeParams *params, const Outcome *outcome)
{
    const CauseInfo *info = cause_info(outcome->cause);
    bool by_peer = g_strcmp0(info->refused_by, "peer") == 0;
    const char *ending = " failed";

    if (info->refused_by)
        ending = by_peer ? " refused by the peer" : " refused by this host";
    APPEND(line, ending, " [", info->name, "]: ", outcome->detail);
    if (by_peer && *outcome->local_identity)
        APPEND(line, "; we sent \"", outcome->local_identity, "\"");
    APPEND(line, ". ", info->remedy);
}

static GString *describe(const HandshakeParams *params, const Outcome *outcome,
                         uint64_t duration_us)
{
    GString *line = g_string_sized_new(500);

    APPEND(line, "Handshake with ", params->role == ROLE_CLIENT ? "server " : "client ",
           address_text(&params->peer).text, " (");
    if (*params->peer_name)
        APPEND(line, params->peer_name, ", ");
    APPEND(line, mode_name(params->mode), ")");
    if (*params->netns)
        APPEND(line, " in namespace ", params->netns);
    if (outcome->cause == CAUSE_NONE)
        describe_success(line, params, outcome, duration_us);
    else
        describe_failure(line, params, outcome);
    return line;
}

static void log_handshake(const HandshakeParams *params, const Outcome *outcome,
                          uint64_t duration_us)
{
    g_autoptr(GString) line = describe(params, outcome, duration_us);
    const CauseInfo *info = cause_info(outcome->cause);
    bool ok = outcome->cause == CAUSE_NONE;
    AddressText host = address_host(&params->peer);
    Number port = number(params->peer.port), duration = number(duration_us);
    LogField fields[] = {
        /* The session's own fields come first, and are filled in below. */
        [N_SESSION_FIELDS] = { "MESSAGE_ID", ok ? MESSAGE_ID_SUCCEEDED : MESSAGE_ID_FAILED },
        { "TLSHD_RESULT", ok ? "ok" : "failed" },
        { "TLSHD_ROLE", role_name(params->role) },
        { "TLSHD_MODE", mode_name(params->mode) },
        { "TLSHD_PEER", host.text },
        { "TLSHD_PEER_PORT", port.text },
        { "TLSHD_PEER_NAME", params->peer_name },
        { "TLSHD_NETNS", params->netns },
        { "TLSHD_FINGERPRINT", outcome->certificate.fingerprint },
        { "TLSHD_SECTION", outcome->section },
        { "TLSHD_RESUMED", outcome->resumed ? "yes" : NULL },
        { "TLSHD_DANE", outcome->by_dane ? "yes" : NULL },
        { "TLSHD_OCSP", outcome->ocsp },
        { "TLSHD_DURATION_USEC", duration.text },
        { "TLSHD_STATUS", cause_status_name(outcome->cause) },
        { "TLSHD_CAUSE", ok ? NULL : info->name },
        { "TLSHD_DETAIL", outcome->detail },
        { "TLSHD_REMEDY", info->remedy },
        { "TLSHD_REFUSED_BY", info->refused_by },
    };

    for (SessionField i = 0; i < N_SESSION_FIELDS; i++)
        fields[i] = (LogField){ session_fields[i].journal_name, outcome_field(outcome, i) };
    log_record(ok && !*outcome->detail ? LOG_INFO : LOG_WARNING, line->str, fields,
               G_N_ELEMENTS(fields));
}

void handshake_log_add(HandshakeLog *log, const HandshakeParams *params, const Outcome *outcome,
                       uint64_t duration_us)
{
    if (may_log(log, params->role, (Cause)outcome->cause))
        log_handshake(params, outcome, duration_us);
}
