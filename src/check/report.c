// SPDX-License-Identifier: GPL-2.0-or-later
#include "check/report.h"

#include "base/text.h"

#include <stdio.h>
#include <string.h>

G_GNUC_PRINTF(1, 2) static void print_line(const char *format, ...)
{
    g_autofree char *text = NULL, *escaped = NULL;
    va_list args;

    va_start(args, format);
    text = g_strdup_vprintf(format, args);
    va_end(args);
    escaped = text_escape(text, strlen(text));
    printf("%s\n", escaped);
}

static const char *plural(unsigned count)
{
    return count == 1 ? "" : "s";
}

static void print_problems(const GPtrArray *problems)
{
    for (unsigned i = 0; i < problems->len; i++) {
        const Problem *problem = problems->pdata[i];
        const ProblemInfo *info = problem_info(problem->kind);

        print_line("%s: %s [%s]", severity_name(problem->severity), problem->text, info->name);
        if (i + 1 == problems->len ||
            ((const Problem *)problems->pdata[i + 1])->kind != problem->kind)
            print_line("    %s", info->remedy);
    }
}

static void print_summary(const Snapshot *snapshot)
{
    const GPtrArray *profiles = snapshot->config->profiles;
    unsigned sections = profiles->len - N_ROLES, tags = tags_count(snapshot->tags);
    unsigned allow = 0, deny = 0;

    for (unsigned i = 0; i < profiles->len; i++) {
        allow += rules_count(((const Profile *)profiles->pdata[i])->allow);
        deny += rules_count(((const Profile *)profiles->pdata[i])->deny);
    }
    print_line("%s: %u peer section%s, %u allow rule%s, %u deny rule%s, %u tag%s",
               snapshot->config->path, sections, plural(sections), allow, plural(allow), deny,
               plural(deny), tags, plural(tags));
}

void report_print(const Report *report)
{
    unsigned errors = problems_count(report->problems, SEVERITY_ERROR);
    unsigned warnings = problems_count(report->problems, SEVERITY_WARNING);

    print_problems(report->problems);
    for (unsigned i = 0; i < report->notes->len; i++)
        print_line("note: %s", (const char *)report->notes->pdata[i]);
    if (report->snapshot)
        print_summary(report->snapshot);
    print_line("%u error%s, %u warning%s", errors, plural(errors), warnings, plural(warnings));
}

/* json-glib would bring GIO into every process of the daemon. Escaped text has no control bytes. */
static void print_json_text(const char *before, const char *text)
{
    g_autoptr(GString) escaped = g_string_new("");

    if (!text) {
        printf("%snull", before);
        return;
    }
    text_append_escaped(escaped, text, strlen(text));
    g_string_replace(escaped, "\\", "\\\\", 0);
    g_string_replace(escaped, "\"", "\\\"", 0);
    printf("%s\"%s\"", before, escaped->str);
}

void report_print_json(const Report *report)
{
    printf("{\"ok\": %s", report->ok ? "true" : "false");
    print_json_text(", \"config\": ", report->snapshot ? report->snapshot->config->path : NULL);
    printf(", \"problems\": [");
    for (unsigned i = 0; i < report->problems->len; i++) {
        const Problem *problem = report->problems->pdata[i];

        print_json_text(i > 0 ? ", {\"name\": " : "{\"name\": ", problem_info(problem->kind)->name);
        print_json_text(", \"severity\": ", severity_name(problem->severity));
        print_json_text(", \"text\": ", problem->text);
        print_json_text(", \"remedy\": ", problem_info(problem->kind)->remedy);
        printf("}");
    }
    printf("], \"notes\": [");
    for (unsigned i = 0; i < report->notes->len; i++)
        print_json_text(i > 0 ? ", " : "", report->notes->pdata[i]);
    printf("]}\n");
}
