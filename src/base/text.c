// SPDX-License-Identifier: GPL-2.0-or-later
/* Takes text out of files, and makes a peer's bytes, digests and dates fit to show. */
#include "base/text.h"

#include <string.h>

char *text_of_file(const char *path, char *bytes, size_t size, GError **error)
{
    if (strlen(bytes) != size)
        return config_error_null(error, "%s: holds NUL bytes, as UTF-16 does; save it as UTF-8",
                                 path);
    return g_str_has_prefix(bytes, BYTE_ORDER_MARK) ? bytes + strlen(BYTE_ORDER_MARK) : bytes;
}

/* Returns the length of the character at @text if it is safe to show, else 0. */
static size_t printable_length(const char *text, size_t size)
{
    gunichar c = g_utf8_get_char_validated(text, (gssize)size);

    if (!g_unichar_validate(c) || !g_unichar_isgraph(c) || g_unichar_isspace(c))
        return 0;
    return (size_t)g_unichar_to_utf8(c, NULL);
}

void text_append_escaped(GString *out, const char *text, size_t size)
{
    while (size > 0) {
        size_t run = 0;

        while (run < size && text[run] >= ' ' && text[run] <= '~')
            run++;
        if (run == 0)
            run = printable_length(text, size);
        if (run > 0) {
            g_string_append_len(out, text, (gssize)run);
        } else {
            g_string_append_printf(out, "\\x%02x", (uint8_t)*text);
            run = 1;
        }
        text += run;
        size -= run;
    }
}

char *text_escape(const char *text, size_t size)
{
    GString *out = g_string_sized_new(size);

    text_append_escaped(out, text, size);
    return g_string_free(out, false);
}

void text_copy(char *field, size_t size, const char *text)
{
    static const char cut[] = "...";

    if (g_strlcpy(field, text ? text : "", size) >= size && size > sizeof(cut))
        memcpy(field + size - sizeof(cut), cut, sizeof(cut));
}

char *text_hex(const void *data, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    const uint8_t *bytes = data;
    char *text = g_malloc0(2 * size + 1);

    for (size_t i = 0; i < size; i++) {
        text[2 * i] = digits[bytes[i] >> 4];
        text[2 * i + 1] = digits[bytes[i] & 0xf];
    }
    return text;
}

/* g_date_time_format() and gmtime_r() open files, which a worker may not. */
char *text_date(int64_t unix_time)
{
    g_autoptr(GDateTime) date = g_date_time_new_from_unix_utc(unix_time);

    if (!date)
        return g_strdup("an invalid date");
    return g_strdup_printf("%04d-%02d-%02d %02d:%02d:%02d UTC", g_date_time_get_year(date),
                           g_date_time_get_month(date), g_date_time_get_day_of_month(date),
                           g_date_time_get_hour(date), g_date_time_get_minute(date),
                           g_date_time_get_second(date));
}
