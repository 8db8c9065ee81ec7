// SPDX-License-Identifier: GPL-2.0-or-later
/* tlshdctl status prints the daemon's health, credentials, counts and latest failures. */
#include "base/text.h"
#include "ctl/command.h"
#include "ctl/daemon.h"
#include "ctl/output.h"

#include <inttypes.h>
#include <time.h>

static gboolean is_strict;

static const GOptionEntry options[] = {
    { "strict", 0, 0, G_OPTION_ARG_NONE, &is_strict, "Fail on a warning too", NULL },
    { 0 },
};

static bool has_problems(GVariant *status)
{
    g_autoptr(GPtrArray) problems = reply_list(status, "problems");

    return problems->len > 0;
}

/* Returns text such as "3m 20s ago" or "in 12d 3h". */
static char *from_now(int64_t when)
{
    int64_t ahead = when - time(NULL);
    g_autofree char *span = output_duration(ABS(ahead));

    return ahead > 0 ? g_strconcat("in ", span, NULL) : g_strconcat(span, " ago", NULL);
}

/* Returns text such as "2030-01-31 (in 12d 3h)". */
static char *expiry_text(int64_t expires)
{
    g_autofree char *date = text_date(expires);
    g_autofree char *span = from_now(expires);

    return g_strdup_printf("%.10s (%s)", date, span);
}

static void print_kernel(GVariant *status)
{
    g_autoptr(GVariant) kernel = reply_dict(status, "kernel");

#define HAS(name) (reply_flag(kernel, name) ? "yes" : "no")
    output_field("Kernel", "kTLS %s, kdtls %s, listing sessions %s, closing sessions %s",
                 HAS("ktls"), HAS("kdtls"), HAS("sock_diag"), HAS("sock_destroy"));
#undef HAS
}

/* The sum of the counts in a list, or of those whose "result" is @result. */
static int64_t total(GVariant *dict, const char *name, const char *result)
{
    g_autoptr(GPtrArray) entries = reply_list(dict, name);
    int64_t sum = 0;

    for (unsigned i = 0; i < entries->len; i++) {
        if (g_strcmp0(reply_text(entries->pdata[i], "result"), result) == 0)
            sum += reply_number(entries->pdata[i], "count");
    }
    return sum;
}

static void print_limits(GVariant *sessions)
{
    g_autoptr(GPtrArray) limits = reply_list(sessions, "limits");
    g_autofree char *size = output_size(reply_number(sessions, "most_key_bytes"));
    g_autofree char *age = output_duration(reply_number(sessions, "oldest_key_seconds"));
    int64_t over = 0, renewed = 0;

    for (unsigned i = 0; i < limits->len; i++) {
        over += reply_number(limits->pdata[i], "over");
        renewed += reply_number(limits->pdata[i], "renewed");
    }
    output_field("Keys",
                 "the oldest is %s old, the busiest has carried %s; %" PRId64
                 " past a limit, %" PRId64 " renewed",
                 age, size, over, renewed);
}

static void print_counts(GVariant *status)
{
    g_autoptr(GVariant) handshakes = reply_dict(status, "handshakes");
    g_autoptr(GVariant) sessions = reply_dict(status, "sessions");

    output_field("Handshakes", "%" PRId64 " succeeded, %" PRId64 " failed, %" PRId64 " in flight",
                 total(handshakes, "outcomes", "ok"), total(handshakes, "outcomes", "failed"),
                 reply_number(handshakes, "in_flight"));
    output_field("Sessions",
                 "%" PRId64 " live, %" PRId64 " flagged, %" PRId64 " unjudged; %" PRId64
                 " closed by tlshd",
                 reply_number(sessions, "live"), reply_number(sessions, "flagged"),
                 reply_number(sessions, "foreign"), total(sessions, "closed", NULL));
    print_limits(sessions);
    if (reply_number(sessions, "first_expiry")) {
        g_autofree char *when = expiry_text(reply_number(sessions, "first_expiry"));

        output_field("", "the first certificate of a live peer expires on %s", when);
    }
    output_field("Log", "%" PRId64 " lines lost", reply_number(status, "log_lines_lost"));
}

static void print_credentials(GVariant *status)
{
    g_autoptr(GPtrArray) credentials = reply_list(status, "credentials");
    g_autoptr(Table) table = table_new();

    TABLE_ADD(table, "SECTION", "CREDENTIAL", "STATE", "EXPIRES", "WHICH");
    for (unsigned i = 0; i < credentials->len; i++) {
        GVariant *entry = credentials->pdata[i];
        int64_t expires = reply_number(entry, "expires");
        const char *subject = reply_text(entry, "subject");
        g_autofree char *when = expiry_text(expires);

        TABLE_ADD(table, reply_text(entry, "section"), reply_text(entry, "kind"),
                  reply_text(entry, "state"), expires ? when : NULL,
                  subject ? subject : reply_text(entry, "source"));
    }
    output_line("%s", "");
    table_print(table);
}

static void print_failure(GVariant *failure)
{
    bool as_client = g_strcmp0(reply_text(failure, "role"), "client") == 0;
    const char *name = reply_text(failure, "peer_name"), *by = reply_text(failure, "refused_by");
    int64_t count = reply_number(failure, "count");
    g_autofree char *when = from_now(reply_number(failure, "time"));
    g_autofree char *peer = reply_endpoint(failure, "peer", "peer_port");
    g_autofree char *times = g_strdup_printf(", %" PRId64 " times", count);
    const char *ending = "failed";

    if (by)
        ending = g_str_equal(by, "peer") ? "refused this host" : "was refused";
    output_line("  %s: %s %s (%s%s%s) %s [%s]%s", when, as_client ? "server" : "client", peer,
                name ? name : "", name ? ", " : "", reply_text(failure, "mode"), ending,
                reply_text(failure, "cause"), count > 1 ? times : "");
    if (reply_text(failure, "detail"))
        output_line("    %s", reply_text(failure, "detail"));
    if (reply_text(failure, "remedy"))
        output_line("    %s", reply_text(failure, "remedy"));
}

static const char *health_text(GVariant *status)
{
    if (!reply_flag(status, "healthy"))
        return "NOT healthy";
    return has_problems(status) ? "serving, with warnings" : "healthy";
}

static void print_text(GVariant *status)
{
    g_autoptr(GPtrArray) failures = reply_list(status, "failures");
    g_autofree char *started = from_now(reply_number(status, "started"));

    output_line("tlshd %s is %s (process %" PRId64 ", started %s)", reply_text(status, "version"),
                health_text(status), reply_number(status, "pid"), started);
    reply_print_problems(status);
    output_line("%s", "");
    output_field("Config", "%s", reply_text(status, "config"));
    print_kernel(status);
    print_counts(status);
    print_credentials(status);
    if (failures->len > 0) {
        output_line("%s", "");
        output_line("Latest failures:");
    }
    for (unsigned i = 0; i < failures->len; i++)
        print_failure(failures->pdata[i]);
}

static int run(const Invocation *invocation, GError **error)
{
    g_autoptr(GVariant) status = daemon_ask(CONTROL_STATUS, NULL, error);

    if (!status)
        return EXIT_UNREACHABLE;
    if (invocation->json)
        output_json_variant(status);
    else
        print_text(status);
    if (reply_flag(status, "healthy") && !(is_strict && has_problems(status)))
        return EXIT_SUCCESS;
    return EXIT_FAILURE;
}

const Command command_status = {
    .name = "status",
    .summary = "Show health, credentials, counts and the latest failures",
    .options = options,
    .run = run,
};
