// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Everything that passes through the log is escaped, so no caller can let a peer's text start a
 * line, add a field or drive a terminal.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <syslog.h>

typedef struct {
    const char *name;
    const char *value; /* The field is left out if this is NULL or empty. */
} LogField;

typedef void (*LogSink)(int priority, const char *message);

/*
 * By default, lines go to standard error, and logging waits until they are written. After either of
 * these calls it never waits; outbox.h says how. That may start a thread, so they are not for a
 * process that will enter a sandbox.
 */
/* This uses the journal or, where none runs, syslog and standard error. */
void log_to_system(void);
void log_to_stderr(void);

/* Hands each message to @sink instead. */
void log_to_sink(LogSink sink);

/* Lines on standard error start with @name, which must last. It is "tlshd" by default. */
void log_set_name(const char *name);

void log_set_debug(bool enabled);

/* Returns how many lines this process has lost, because the log was not taking them. */
uint64_t log_lost(void);

/* Only the journal gets @fields, so @message must stand alone. */
void log_record(int priority, const char *message, const LogField *fields, size_t n_fields);

G_GNUC_PRINTF(2, 3) void log_at(int priority, const char *format, ...);

#define log_error(...) log_at(LOG_ERR, __VA_ARGS__)
#define log_warning(...) log_at(LOG_WARNING, __VA_ARGS__)
#define log_info(...) log_at(LOG_INFO, __VA_ARGS__)
#define log_debug(...) log_at(LOG_DEBUG, __VA_ARGS__)
