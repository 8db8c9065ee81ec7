// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * tlshdctl metrics prints the status in Prometheus' text format. No label has a peer's text in it.
 */
#include "base/handshake.h"
#include "base/problems.h"
#include "base/text.h"
#include "ctl/command.h"
#include "ctl/daemon.h"
#include "ctl/output.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#define LABELS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define NO_LABELS ((const char *const[]){ NULL })

static char *output_path;

static const GOptionEntry options[] = {
    { "output", 'o', 0, G_OPTION_ARG_FILENAME, (void *)&output_path,
      "Replace FILE with them, even if the daemon does not answer", "FILE" },
    { 0 },
};

/* It has either @json or @text. */
typedef struct {
    JsonBuilder *json;
    GString *text;
    const char *name, *type;
} Writer;

static void family(Writer *out, const char *name, const char *type, const char *help)
{
    out->name = name;
    out->type = type;
    if (out->text)
        g_string_append_printf(out->text, "# HELP tlshd_%s %s\n# TYPE tlshd_%s %s\n", name, help,
                               name, type);
}

static void append_sample(GString *line, const char *name, const char *const *labels, double value)
{
    g_string_append(line, name);
    for (size_t i = 0; labels[i]; i += 2) {
        const char *given = labels[i + 1] ? labels[i + 1] : "";
        g_autofree char *printable = text_escape(given, strlen(given));
        g_autoptr(GString) text = g_string_new(printable);

        g_string_replace(text, "\\", "\\\\", 0);
        g_string_replace(text, "\"", "\\\"", 0);
        g_string_append_printf(line, "%c%s=\"%s\"", i == 0 ? '{' : ',', labels[i], text->str);
    }
    g_string_append(line, labels[0] ? "} " : " ");
    if (isinf(value))
        g_string_append(line, "+Inf\n");
    else
        g_string_append_printf(line, "%.15g\n", value);
}

/* @labels are names and values in turn. */
static void sample(Writer *out, const char *suffix, const char *const *labels, double value)
{
    g_autofree char *name = g_strconcat("tlshd_", out->name, suffix, NULL);

    if (out->text) {
        append_sample(out->text, name, labels, value);
        return;
    }
    json_builder_begin_object(out->json);
    output_json_text(out->json, "name", name);
    output_json_text(out->json, "type", out->type);
    json_builder_begin_object(json_builder_set_member_name(out->json, "labels"));
    for (size_t i = 0; labels[i]; i += 2)
        output_json_text(out->json, labels[i], labels[i + 1]);
    json_builder_end_object(out->json);
    json_builder_set_member_name(out->json, "value");
    if (isinf(value))
        json_builder_add_null_value(out->json);
    else
        json_builder_add_double_value(out->json, value);
    json_builder_end_object(out->json);
}

static double number(GVariant *dict, const char *name)
{
    return (double)reply_number(dict, name);
}

static void gauge(Writer *out, const char *name, const char *help, double value)
{
    family(out, name, "gauge", help);
    sample(out, "", NO_LABELS, value);
}

#define LABEL(dict, name) name, reply_text(dict, name)

static void write_latency(Writer *out, GVariant *latency)
{
    g_autoptr(GPtrArray) buckets = reply_list(latency, "buckets");

    for (unsigned i = 0; i < buckets->len; i++) {
        g_autofree char *bound =
            g_strdup_printf("%g", number(buckets->pdata[i], "up_to_usec") / G_USEC_PER_SEC);

        sample(out, "_bucket", LABELS(LABEL(latency, "role"), "le", bound),
               number(buckets->pdata[i], "count"));
    }
    sample(out, "_bucket", LABELS(LABEL(latency, "role"), "le", "+Inf"), number(latency, "count"));
    sample(out, "_sum", LABELS(LABEL(latency, "role")),
           number(latency, "sum_usec") / G_USEC_PER_SEC);
    sample(out, "_count", LABELS(LABEL(latency, "role")), number(latency, "count"));
}

static bool has_labels(GVariant *entry, const char *const *labels)
{
    for (size_t i = 0; labels[i]; i += 2) {
        if (g_strcmp0(reply_text(entry, labels[i]), labels[i + 1]) != 0)
            return false;
    }
    return true;
}

/*
 * The status leaves out most counts that are 0. Prometheus needs them, since it sees no increase in
 * a series that starts at 1.
 */
static void zero_unless_listed(Writer *out, const GPtrArray *entries, const char *const *labels)
{
    for (unsigned i = 0; i < entries->len; i++) {
        if (has_labels(entries->pdata[i], labels))
            return;
    }
    sample(out, "", labels, 0);
}

static void write_unseen_failures(Writer *out, const GPtrArray *outcomes, Role role, Mode mode)
{
    for (Cause cause = 0; cause < N_CAUSES; cause++) {
        if (cause != CAUSE_NONE)
            zero_unless_listed(out, outcomes,
                               LABELS("role", role_name(role), "mode", mode_name(mode), "result",
                                      "failed", "cause", cause_info(cause)->name));
    }
}

static void write_handshakes(Writer *out, GVariant *status)
{
    g_autoptr(GVariant) handshakes = reply_dict(status, "handshakes");
    g_autoptr(GPtrArray) outcomes = reply_list(handshakes, "outcomes");
    g_autoptr(GPtrArray) latencies = reply_list(handshakes, "latency");

    family(out, "handshakes_total", "counter", "Handshakes that have ended.");
    for (unsigned i = 0; i < outcomes->len; i++) {
        GVariant *of = outcomes->pdata[i];

        sample(
            out, "",
            LABELS(LABEL(of, "role"), LABEL(of, "mode"), LABEL(of, "result"), LABEL(of, "cause")),
            number(of, "count"));
    }
    for (Role role = 0; role < N_ROLES; role++) {
        for (Mode mode = 0; mode < N_MODES; mode++)
            write_unseen_failures(out, outcomes, role, mode);
    }
    family(out, "handshake_duration_seconds", "histogram", "Time taken by successful handshakes.");
    for (unsigned i = 0; i < latencies->len; i++)
        write_latency(out, latencies->pdata[i]);
    gauge(out, "handshakes_in_flight", "Handshake requests that tlshd has not answered yet.",
          number(handshakes, "in_flight"));
}

static void write_sessions(Writer *out, GVariant *status)
{
    g_autoptr(GVariant) sessions = reply_dict(status, "sessions");
    g_autoptr(GPtrArray) closed = reply_list(sessions, "closed");

    gauge(out, "sessions", "Live kernel TLS connections.", number(sessions, "live"));
    gauge(out, "sessions_flagged", "Live connections that would now be refused.",
          number(sessions, "flagged"));
    gauge(out, "sessions_unjudged", "Live connections that this daemon did not judge.",
          number(sessions, "foreign"));
    gauge(out, "peer_expiry_timestamp_seconds",
          "When the first certificate chain of a live peer expires.",
          reply_number(sessions, "first_expiry") ? number(sessions, "first_expiry") : INFINITY);
    family(out, "sessions_closed_total", "counter", "Connections that tlshd has closed.");
    for (unsigned i = 0; i < closed->len; i++)
        sample(out, "", LABELS(LABEL(closed->pdata[i], "cause")),
               number(closed->pdata[i], "count"));
    /* Only a refusal or a KeyUpdate closes a connection. */
    for (Cause cause = 0; cause < N_CAUSES; cause++) {
        if (cause_info(cause)->status == EACCES || cause == CAUSE_UNSUPPORTED)
            zero_unless_listed(out, closed, LABELS("cause", cause_info(cause)->name));
    }
}

static void write_limits(Writer *out, GVariant *status)
{
    g_autoptr(GVariant) sessions = reply_dict(status, "sessions");
    g_autoptr(GPtrArray) limits = reply_list(sessions, "limits");
    g_autoptr(GPtrArray) named = reply_list(sessions, "over_limit");

    gauge(out, "key_max_bytes", "The most bytes that any live key has protected.",
          number(sessions, "most_key_bytes"));
    gauge(out, "key_max_age_seconds", "The age of the oldest live key.",
          number(sessions, "oldest_key_seconds"));
    family(out, "sessions_over_limit", "gauge", "Live connections whose keys are past a limit.");
    for (unsigned i = 0; i < limits->len; i++)
        sample(out, "", LABELS(LABEL(limits->pdata[i], "limit")), number(limits->pdata[i], "over"));
    family(out, "sessions_renewed_total", "counter",
           "Connections that tlshd has reset to renew their keys.");
    for (unsigned i = 0; i < limits->len; i++)
        sample(out, "", LABELS(LABEL(limits->pdata[i], "limit")),
               number(limits->pdata[i], "renewed"));
    family(out, "session_over_limit_bytes", "gauge",
           "The bytes under the key of each of the first connections that are past a limit.");
    for (unsigned i = 0; i < named->len; i++) {
        GVariant *of = named->pdata[i];
        g_autofree char *id = g_strdup_printf("%" G_GINT64_FORMAT, reply_number(of, "id"));

        sample(out, "", LABELS("id", id, LABEL(of, "peer"), LABEL(of, "limit")),
               number(of, "bytes"));
    }
}

static void write_credentials(Writer *out, GVariant *status)
{
    g_autoptr(GPtrArray) credentials = reply_list(status, "credentials");

    family(
        out, "credential_expiry_timestamp_seconds", "gauge",
        "When this host's certificate chain or a CA in a trust store expires, or a CRL is due to be replaced.");
    for (unsigned i = 0; i < credentials->len; i++) {
        GVariant *of = credentials->pdata[i];

        if (reply_number(of, "expires"))
            sample(out, "",
                   LABELS(LABEL(of, "section"), LABEL(of, "role"), LABEL(of, "kind"),
                          LABEL(of, "subject")),
                   number(of, "expires"));
    }
}

static void write_problems(Writer *out, GVariant *status)
{
    g_autoptr(GPtrArray) problems = reply_list(status, "problems");

    family(out, "problems", "gauge", "Problems of each kind that tlshdctl status lists.");
    for (ProblemKind kind = 0; kind < N_PROBLEM_KINDS; kind++) {
        const ProblemInfo *info = problem_info(kind);
        Severity severity =
            info->error_scope >= ERROR_IN_STATUS ? SEVERITY_ERROR : SEVERITY_WARNING;
        unsigned count = 0;

        for (unsigned i = 0; i < problems->len; i++)
            count += has_labels(problems->pdata[i], LABELS("name", info->name));
        sample(out, "", LABELS("name", info->name, "severity", severity_name(severity)), count);
    }
}

/* @status is NULL if the daemon did not answer. */
static void write_all(Writer *out, GVariant *status)
{
    gauge(out, "up", "Whether the daemon answered.", status != NULL);
    gauge(out, "metrics_timestamp_seconds", "When these metrics were taken.", (double)time(NULL));
    if (!status)
        return;
    family(out, "build_info", "gauge", "The version of the running daemon.");
    sample(out, "", LABELS(LABEL(status, "version")), 1);
    gauge(out, "healthy", "Whether tlshdctl status finds no error.", reply_flag(status, "healthy"));
    gauge(out, "start_time_seconds", "When the daemon started.", number(status, "started"));
    family(out, "log_lines_lost_total", "counter", "Log lines that were lost.");
    sample(out, "", NO_LABELS, number(status, "log_lines_lost"));
    write_problems(out, status);
    write_handshakes(out, status);
    write_sessions(out, status);
    write_limits(out, status);
    write_credentials(out, status);
}

static void print_json(GVariant *status)
{
    g_autoptr(JsonBuilder) json = json_builder_new();

    json_builder_begin_array(
        json_builder_set_member_name(json_builder_begin_object(json), "metrics"));
    write_all(&(Writer){ .json = json }, status);
    output_json(json_builder_end_object(json_builder_end_array(json)));
}

/* A collector sees the old file or the new one, never a part. */
static bool save(const GString *text, GError **error)
{
    struct stat old;

    /* The rename would put a file in the place of /dev/stdout. */
    if (lstat(output_path, &old) == 0 && !S_ISREG(old.st_mode))
        return fail(error, CAUSE_INTERNAL, "%s is not a regular file", output_path);
    return g_file_set_contents_full(output_path, text->str, (gssize)text->len,
                                    G_FILE_SET_CONTENTS_CONSISTENT, 0644, error);
}

static int run(const Invocation *invocation, GError **error)
{
    g_autoptr(GString) text = g_string_new("");
    g_autoptr(GError) silence = NULL;
    g_autoptr(GVariant) status = NULL;

    if (output_path && (invocation->json || !*output_path))
        return fail_usage(error, "--output needs a file's name, and does not go with --json");
    status = daemon_ask(CONTROL_STATUS, NULL, &silence);
    write_all(&(Writer){ .text = text }, status);
    /* An old file must not go on saying that a dead daemon is healthy. */
    if (output_path && !save(text, error))
        return EXIT_FAILURE;
    if (!status) {
        g_propagate_error(error, g_steal_pointer(&silence));
        return EXIT_UNREACHABLE;
    }
    if (invocation->json)
        print_json(status);
    else if (!output_path)
        fputs(text->str, stdout);
    return EXIT_SUCCESS;
}

const Command command_metrics = {
    .name = "metrics",
    .summary = "Print metrics in Prometheus' text format",
    .options = options,
    .run = run,
};
