// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * All that tlshdctl and kdtls-tunnel print goes through here, and is escaped as the log is, so a
 * peer's text can neither start a line nor drive a terminal.
 */
#pragma once

#include "base/cause.h"

#include <json-glib/json-glib.h>
#include <stdint.h>

G_GNUC_PRINTF(1, 2) void output_line(const char *format, ...);

/* Prints a line with @label in a column of its own. An empty @label continues the one before. */
G_GNUC_PRINTF(2, 3) void output_field(const char *label, const char *format, ...);

/* Prints it on standard error. With @json, it also prints {"error": ...} on standard output. */
void output_error(const GError *error, bool json);

/* Returns text such as "45s", "3m 20s" or "12d 3h". The caller frees it. */
char *output_duration(int64_t seconds);

/* Returns text such as "512B" or "1.5MB". The caller frees it. */
char *output_size(int64_t bytes);

/* A Table has rows whose columns line up. The first row is the heading. */
typedef struct Table Table;

Table *table_new(void);
void table_free(Table *table);

/* A cell that is NULL or empty shows as "-". */
void table_add(Table *table, const char *const *cells, size_t n_cells);
#define TABLE_ADD(table, ...)                                                                      \
    table_add(table, (const char *const[]){ __VA_ARGS__ },                                         \
              G_N_ELEMENTS(((const char *const[]){ __VA_ARGS__ })))
void table_print(const Table *table);

/*
 * These add a member to the object that @builder has open. A NULL @text gives null. Without a
 * @name, they add an element to an array.
 */
void output_json_text(JsonBuilder *builder, const char *name, const char *text);
void output_json_number(JsonBuilder *builder, const char *name, int64_t number);

/* Prints what @builder holds. */
void output_json(JsonBuilder *builder);

/* Prints @value, whose strings must be escaped already. */
void output_json_variant(GVariant *value);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)
