// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/output.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define LABEL_WIDTH 13

struct Table {
    GPtrArray *rows; /* Each row is a GStrv, which is escaped already. */
    GArray *widths;  /* The elements are long. */
};

static char *escape(const char *text)
{
    return text_escape(text, strlen(text));
}

G_GNUC_PRINTF(1, 0) static void print_escaped(const char *format, va_list args)
{
    g_autofree char *text = g_strdup_vprintf(format, args);
    g_autofree char *safe = escape(text);

    puts(safe);
}

void output_line(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    print_escaped(format, args);
    va_end(args);
}

void output_field(const char *label, const char *format, ...)
{
    g_autofree char *head = g_strconcat(label, *label ? ":" : "", NULL);
    va_list args;

    printf("%-*s ", LABEL_WIDTH, head);
    va_start(args, format);
    print_escaped(format, args);
    va_end(args);
}

void output_error(const GError *error, bool json)
{
    g_autofree char *safe = escape(error->message);
    g_autoptr(JsonBuilder) builder = json_builder_new();

    fflush(stdout);
    if (error->domain == G_OPTION_ERROR)
        fprintf(stderr, "%s: %s; see %s --help\n", g_get_prgname(), safe, g_get_prgname());
    else
        fprintf(stderr, "%s: %s\n", g_get_prgname(), safe);
    if (!json)
        return;
    json_builder_begin_object(builder);
    output_json_text(builder, "error", error->message);
    json_builder_end_object(builder);
    output_json(builder);
}

char *output_size(int64_t bytes)
{
    g_autofree char *spaced = g_format_size((guint64)bytes);
    g_auto(GStrv) words = g_strsplit(spaced, NO_BREAK_SPACE, -1);

    /* A blank would start another column. */
    return bytes < 1000 ? g_strdup_printf("%" G_GINT64_FORMAT "B", bytes) : g_strjoinv("", words);
}

char *output_duration(int64_t seconds)
{
    int64_t minutes = seconds / 60, hours = minutes / 60, days = hours / 24;

    if (days)
        return g_strdup_printf("%" PRId64 "d %" PRId64 "h", days, hours % 24);
    if (hours)
        return g_strdup_printf("%" PRId64 "h %" PRId64 "m", hours, minutes % 60);
    if (minutes)
        return g_strdup_printf("%" PRId64 "m %" PRId64 "s", minutes, seconds % 60);
    return g_strdup_printf("%" PRId64 "s", seconds);
}

Table *table_new(void)
{
    Table *table = g_new(Table, 1);

    table->rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    table->widths = g_array_new(false, true, sizeof(long));
    return table;
}

void table_free(Table *table)
{
    g_ptr_array_unref(table->rows);
    g_array_unref(table->widths);
    g_free(table);
}

void table_add(Table *table, const char *const *cells, size_t n_cells)
{
    char **row = g_new0(char *, n_cells + 1);

    g_array_set_size(table->widths, MAX(table->widths->len, (unsigned)n_cells));
    for (size_t i = 0; i < n_cells; i++) {
        long *width = &g_array_index(table->widths, long, i);

        row[i] = escape(cells[i] && *cells[i] ? cells[i] : "-");
        *width = MAX(*width, g_utf8_strlen(row[i], -1));
    }
    g_ptr_array_add(table->rows, (void *)row);
}

void table_print(const Table *table)
{
    for (unsigned r = 0; r < table->rows->len; r++) {
        char **row = table->rows->pdata[r];

        for (size_t i = 0; row[i]; i++) {
            long gap = g_array_index(table->widths, long, i) - g_utf8_strlen(row[i], -1) + 2;

            printf("%s%*s", row[i], row[i + 1] ? (int)gap : 0, "");
        }
        putchar('\n');
    }
}

static JsonBuilder *member(JsonBuilder *builder, const char *name)
{
    return name ? json_builder_set_member_name(builder, name) : builder;
}

void output_json_text(JsonBuilder *builder, const char *name, const char *text)
{
    g_autofree char *safe = text ? escape(text) : NULL;

    if (safe)
        json_builder_add_string_value(member(builder, name), safe);
    else
        json_builder_add_null_value(member(builder, name));
}

void output_json_number(JsonBuilder *builder, const char *name, int64_t number)
{
    json_builder_add_int_value(member(builder, name), number);
}

static void print_node(JsonNode *node)
{
    g_autofree char *text = json_to_string(node, true);

    puts(text);
}

void output_json(JsonBuilder *builder)
{
    g_autoptr(JsonNode) root = json_builder_get_root(builder);

    print_node(root);
}

void output_json_variant(GVariant *value)
{
    g_autoptr(JsonNode) root = json_gvariant_serialize(value);

    print_node(root);
}
