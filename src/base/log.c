// SPDX-License-Identifier: GPL-2.0-or-later
/* Escapes each message, and sends it to the journal, syslog, standard error or a sink. */
#include "base/log.h"

#include "base/outbox.h"
#include "base/retry.h"
#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

#define IDENTIFIER "tlshd"
#define MESSAGE_ID_LOST "d2a94f6c0b8e47139c5a7e31f48b06d7"

/*
 * Even when it is escaped, a value of this size leaves a record well below a datagram's limit of
 * 208 KiB.
 */
#define MAX_VALUE_BYTES ((size_t)16 << 10)

typedef enum {
    DESTINATION_PLAIN_STDERR, /* This is the only destination that we wait for. */
    DESTINATION_STDERR,
    DESTINATION_SYSLOG_AND_STDERR,
    DESTINATION_JOURNAL,
    DESTINATION_SINK
} Destination;

/* Makes what one destination is sent for a record. */
typedef GString *(*Format)(int priority, const char *message, const LogField *fields,
                           size_t n_fields);

static const struct sockaddr_un journal_address = { AF_UNIX, "/run/systemd/journal/socket" };
static Destination destination;
static int journal_socket = -1;
static LogSink sink;
static bool debug;
static const char *program = IDENTIFIER;

static void append_value(GString *text, const char *value)
{
    size_t size = strnlen(value, MAX_VALUE_BYTES);

    text_append_escaped(text, value, size);
    if (value[size])
        g_string_append(text, "...");
}

static GString *format_loss(Format format, uint64_t count)
{
    g_autofree char *number = g_strdup_printf("%" PRIu64, count);
    g_autofree char *message = g_strdup_printf(
        "%s log lines were lost, because the log did not read them in time", number);
    const LogField fields[] = { { "MESSAGE_ID", MESSAGE_ID_LOST }, { "TLSHD_LOST", number } };

    return format(LOG_WARNING, message, fields, G_N_ELEMENTS(fields));
}

/*
 * The journal. sd_journal_send() has no way not to wait, so we speak its native protocol: one
 * datagram, with a line for each field. An escaped value has no newline.
 */

static void append_field(GString *record, const char *name, const char *value)
{
    if (!value || !*value)
        return;
    g_string_append(record, name);
    g_string_append_c(record, '=');
    append_value(record, value);
    g_string_append_c(record, '\n');
}

static GString *journal_format(int priority, const char *message, const LogField *fields,
                               size_t n_fields)
{
    const char level[] = { (char)('0' + priority), '\0' };
    GString *record = g_string_sized_new(1000);

    append_field(record, "MESSAGE", message);
    append_field(record, "PRIORITY", level);
    append_field(record, "SYSLOG_IDENTIFIER", IDENTIFIER);
    for (size_t i = 0; i < n_fields; i++)
        append_field(record, fields[i].name, fields[i].value);
    return record;
}

static ssize_t journal_write(const char *data, size_t size, bool may_wait)
{
    return TEMP_FAILURE_RETRY(sendto(journal_socket, data, size, may_wait ? 0 : MSG_DONTWAIT,
                                     (const struct sockaddr *)&journal_address,
                                     sizeof(journal_address)));
}

static GString *journal_describe_loss(uint64_t count)
{
    return format_loss(journal_format, count);
}

/* For syslog, a message is its priority in one byte, and then its text. */

static GString *syslog_format(int priority, const char *message, const LogField *fields,
                              size_t n_fields)
{
    GString *line = g_string_append_c(g_string_new(NULL), (char)priority);

    append_value(line, message);
    return line;
}

static ssize_t syslog_write(const char *data, size_t size, bool may_wait)
{
    if (!may_wait)
        return -1;
    syslog(data[0], "%.*s", (int)size - 1, data + 1);
    return (ssize_t)size;
}

static GString *syslog_describe_loss(uint64_t count)
{
    return format_loss(syslog_format, count);
}

/* Makes the line for standard error. */

static GString *stderr_format(int priority, const char *message, const LogField *fields,
                              size_t n_fields)
{
    GString *line = g_string_new(program);

    if (destination == DESTINATION_SYSLOG_AND_STDERR)
        g_string_append_printf(line, "[%d]: ", getpid());
    else
        g_string_append(line, priority <= LOG_ERR       ? ": error: "
                              : priority == LOG_WARNING ? ": warning: "
                                                        : ": ");
    append_value(line, message);
    return g_string_append_c(line, '\n');
}

/*
 * Other processes may share the file's flags, so we neither set O_NONBLOCK nor count on its being
 * clear. Terminals and most file systems refuse RWF_NOWAIT, which leaves every line to the thread.
 */
static ssize_t stderr_write(const char *data, size_t size, bool may_wait)
{
    struct pollfd room = { .fd = STDERR_FILENO, .events = POLLOUT };
    ssize_t taken;

    if (!may_wait)
        return pwritev2(STDERR_FILENO, &(struct iovec){ (char *)data, size }, 1, -1, RWF_NOWAIT);
    while ((taken = write(STDERR_FILENO, data, size)) < 0 && (errno == EAGAIN || errno == EINTR))
        poll(&room, 1, -1);
    return taken;
}

static GString *stderr_describe_loss(uint64_t count)
{
    return format_loss(stderr_format, count);
}

static Outbox to_journal = { .reader = { journal_write, journal_describe_loss } };
static Outbox to_syslog = { .reader = { syslog_write, syslog_describe_loss } };
static Outbox to_stderr = { .reader = { stderr_write, stderr_describe_loss } };

void log_to_system(void)
{
    if (access(journal_address.sun_path, F_OK) == 0)
        journal_socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    destination = journal_socket < 0 ? DESTINATION_SYSLOG_AND_STDERR : DESTINATION_JOURNAL;
    if (destination == DESTINATION_SYSLOG_AND_STDERR)
        openlog(IDENTIFIER, LOG_PID, LOG_DAEMON);
}

void log_to_stderr(void)
{
    destination = DESTINATION_STDERR;
}

void log_to_sink(LogSink new_sink)
{
    destination = DESTINATION_SINK;
    sink = new_sink;
}

void log_set_name(const char *name)
{
    program = name;
}

void log_set_debug(bool enabled)
{
    debug = enabled;
}

uint64_t log_lost(void)
{
    uint64_t by_syslog = outbox_lost(&to_syslog), by_stderr = outbox_lost(&to_stderr);

    /* Syslog and standard error are sent the same lines. */
    return outbox_lost(&to_journal) + MAX(by_syslog, by_stderr);
}

void log_record(int priority, const char *message, const LogField *fields, size_t n_fields)
{
    if (priority == LOG_DEBUG && !debug)
        return;
    if (destination == DESTINATION_SINK) {
        g_autofree char *line = text_escape(message, strlen(message));

        sink(priority, line);
    } else if (destination == DESTINATION_PLAIN_STDERR) {
        g_autoptr(GString) line = stderr_format(priority, message, fields, n_fields);

        fputs(line->str, stderr);
    } else if (destination == DESTINATION_JOURNAL) {
        outbox_send(&to_journal, journal_format(priority, message, fields, n_fields));
    } else {
        if (destination == DESTINATION_SYSLOG_AND_STDERR)
            outbox_send(&to_syslog, syslog_format(priority, message, fields, n_fields));
        outbox_send(&to_stderr, stderr_format(priority, message, fields, n_fields));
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
