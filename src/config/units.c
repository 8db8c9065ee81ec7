// SPDX-License-Identifier: GPL-2.0-or-later
/* Adds up numbers that are each followed by a unit from a table. */
#include "config/units.h"

#include <string.h>

#define DAY_S 86400.0
#define MAX_SECONDS (3650 * DAY_S)
/* Anything less is most likely a number that has lost its unit. */
#define MIN_BYTES 65536
#define MAX_BYTES 1e18

typedef struct {
    const char *names; /* Each has a blank on both sides. */
    double value;
} Unit;

static const Unit time_units[] = {
    { " s sec secs second seconds ", 1 }, { " m min mins minute minutes ", 60 },
    { " h hr hrs hour hours ", 3600 },    { " d day days ", DAY_S },
    { " w week weeks ", 7 * DAY_S },      { NULL, 0 },
};

static const Unit size_units[] = {
    { "  b byte bytes ", 1 }, { " kb ", 1e3 }, { " k ki kib ", 0x1p10 }, { " mb ", 1e6 },
    { " m mi mib ", 0x1p20 }, { " gb ", 1e9 }, { " g gi gib ", 0x1p30 }, { " tb ", 1e12 },
    { " t ti tib ", 0x1p40 }, { NULL, 0 },
};

static bool is_off(const char *text)
{
    static const char *const words[] = { "0", "off", "no", "none", "never", NULL };
    g_autofree char *lower = g_ascii_strdown(text, -1);

    return g_strv_contains(words, lower);
}

/* Reads one number and its unit from *@text. Returns a negative value if there is none. */
static double take_term(const char **text, const Unit *units)
{
    g_autofree char *digits = g_strndup(*text, strspn(*text, G_CSET_DIGITS "."));
    const char *name = *text + strlen(digits) + strspn(*text + strlen(digits), " ");
    size_t length = strspn(name, G_CSET_a_2_z G_CSET_A_2_Z);
    g_autofree char *word = g_strdup_printf(" %.*s ", (int)length, name);
    char *end;
    double number = g_ascii_strtod(digits, &end);

    if (!*digits || *end)
        return -1;
    *text = name + length + strspn(name + length, " ");
    for (; units->names; units++) {
        if (strcasestr(units->names, word))
            return number * units->value;
    }
    return -1;
}

bool units_parse_seconds(const char *text, int64_t *seconds, GError **error)
{
    const char *rest = text;
    double sum = 0, term = 0;

    if (is_off(text)) {
        *seconds = 0;
        return true;
    }
    if (g_str_has_suffix(text, "M"))
        return config_error(error, "\"%.80s\" could be minutes or months; write min, or give days",
                            text);
    while (*rest && (term = take_term(&rest, time_units)) >= 0)
        sum += term;
    if (term < 0 || !*text)
        return config_error(
            error, "\"%.80s\" is not a time with a unit, such as 15s, 30m, 24h or 7d", text);
    if (sum < 1 || sum > MAX_SECONDS)
        return config_error(error, "\"%.80s\" is not from one second to ten years", text);
    *seconds = (int64_t)sum;
    return true;
}

bool units_parse_bytes(const char *text, uint64_t *bytes, GError **error)
{
    const char *rest = text;
    double size = take_term(&rest, size_units);

    if (is_off(text)) {
        *bytes = 0;
        return true;
    }
    if (size < 0 || *rest)
        return config_error(error, "\"%.80s\" is not a size such as 500M or 300GB", text);
    if (size < MIN_BYTES || size > MAX_BYTES)
        return config_error(error, "\"%.80s\" is not from 64K to 1000000TB; is its unit missing?",
                            text);
    *bytes = (uint64_t)size;
    return true;
}
