// SPDX-License-Identifier: GPL-2.0-or-later
/* Escapes each message, and sends it to the journal, syslog, standard error or a sink. */
#include "base/log.h"

#include "base/text.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#define IDENTIFIER "tlshd"
#define MAX_FIELDS 32

static void to_stderr(int priority, const char *message);

static LogSink sink = to_stderr; /* NULL for the journal */
static bool debug;

static void to_stderr(int priority, const char *message)
{
    const char *label = priority <= LOG_ERR       ? "error: "
                        : priority == LOG_WARNING ? "warning: "
                                                  : "";

    fprintf(stderr, IDENTIFIER ": %s%s\n", label, message);
}

static void to_syslog(int priority, const char *message)
{
    syslog(priority, "%s", message);
}

static void to_journal(int priority, const char *message, const LogField *extra, size_t n_extra)
{
    const char level[] = { (char)('0' + priority), '\0' };
    const LogField common[] = {
        { "MESSAGE", message },
        { "PRIORITY", level },
        { "SYSLOG_IDENTIFIER", IDENTIFIER },
    };
    g_autoptr(GString) text = g_string_sized_new(1000);
    struct iovec iov[G_N_ELEMENTS(common) + MAX_FIELDS];
    size_t n = 0;

    g_assert(n_extra <= MAX_FIELDS);
    for (size_t i = 0; i < G_N_ELEMENTS(common) + n_extra; i++) {
        LogField field = i < G_N_ELEMENTS(common) ? common[i] : extra[i - G_N_ELEMENTS(common)];
        size_t start = text->len;

        if (!field.value || !*field.value)
            continue;
        g_string_append(text, field.name);
        g_string_append_c(text, '=');
        text_append_escaped(text, field.value, strlen(field.value));
        iov[n++].iov_len = text->len - start;
    }
    for (size_t i = 0, offset = 0; i < n; offset += iov[i++].iov_len)
        iov[i].iov_base = text->str + offset;
    sd_journal_sendv(iov, (int)n);
}

void log_to_system(void)
{
    if (access("/run/systemd/journal/socket", F_OK) == 0) {
        sink = NULL;
    } else {
        openlog(IDENTIFIER, LOG_PID | LOG_PERROR, LOG_DAEMON);
        sink = to_syslog;
    }
}

void log_to_sink(LogSink new_sink)
{
    sink = new_sink;
}

void log_set_debug(bool enabled)
{
    debug = enabled;
}

void log_record(int priority, const char *message, const LogField *fields, size_t n_fields)
{
    if (priority == LOG_DEBUG && !debug)
        return;
    if (sink) {
        g_autofree char *line = text_escape(message, strlen(message));

        sink(priority, line);
    } else {
        to_journal(priority, message, fields, n_fields);
    }
}

void log_at(int priority, const char *format, ...)
{
    g_autofree char *message = NULL;
    va_list args;

    if (priority == LOG_DEBUG && !debug)
        return;
    va_start(args, format);
    message = g_strdup_vprintf(format, args);
    va_end(args);
    log_record(priority, message, NULL, 0);
}
