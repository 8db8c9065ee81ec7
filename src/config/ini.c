// SPDX-License-Identifier: GPL-2.0-or-later
/* Splits a file into headings and keys. What they mean is for build.c. */
#include "config/ini.h"

#include "base/problems.h"
#include "base/secret.h"
#include "base/text.h"

#include <string.h>

#define WORD_SEPARATORS " \t,;"

/* A file of another kind would otherwise give an error for each of its lines. */
#define MAX_BAD_LINES 20

static void entry_free(void *data)
{
    IniEntry *entry = data;

    g_ref_string_release(entry->path);
    g_ref_string_release(entry->section);
    g_free(entry->key);
    if (entry->value) /* A token's URL may hold its PIN. */
        explicit_bzero(entry->value, strlen(entry->value));
    g_free(entry->value);
    g_free(entry);
}

GPtrArray *ini_new(void)
{
    return g_ptr_array_new_with_free_func(entry_free);
}

void ini_add(GPtrArray *entries, const char *path, unsigned line, const char *section,
             const char *key, const char *value)
{
    const IniEntry *last = key && entries->len ? entries->pdata[entries->len - 1] : NULL;
    IniEntry *entry = g_new0(IniEntry, 1);

    entry->path = last ? g_ref_string_acquire(last->path) : g_ref_string_new(path);
    entry->line = line;
    entry->section = last ? g_ref_string_acquire(last->section) : g_ref_string_new(section);
    entry->key = g_strdup(key);
    entry->value = g_strdup(value);
    g_ptr_array_add(entries, entry);
}

static bool is_blank_or_comment(const char *text)
{
    text += strspn(text, " \t");
    return *text == '\0' || *text == '#' || *text == ';';
}

/* Returns what is wrong with the line, which is never quoted: it could be part of a key. */
static const char *parse_line(GPtrArray *entries, const char *path, unsigned number, char *line)
{
    const IniEntry *last = entries->len ? entries->pdata[entries->len - 1] : NULL;
    char *end;

    if (is_blank_or_comment(line))
        return NULL;
    if (*line == '[') {
        end = strchr(line, ']');
        if (end && strchr(end + 1, ']') && memchr(line + 1, '[', (size_t)(end - line)))
            return "write an IPv6 address in a heading without brackets";
        if (!end || !is_blank_or_comment(end + 1))
            return "a section heading must be [name], alone on its line";
        *end = '\0';
        ini_add(entries, path, number, g_strstrip(line + 1), NULL, NULL);
        return NULL;
    }
    end = strchr(line, '=');
    if (!end || end == line)
        return "expected key = value, a [section] or a # comment";
    if (!last)
        return "this key comes before any [section]";
    *end = '\0';
    ini_add(entries, path, number, last->section, g_strchomp(line), g_strstrip(end + 1));
    return NULL;
}

void ini_parse(GPtrArray *all, const char *path, const char *text, size_t size, GPtrArray *problems)
{
    GPtrArray *entries = ini_new(); /* No section goes on from an earlier file. */
    g_autoptr(Secret) copy = secret_new(text, size);
    g_autoptr(GError) error = NULL;
    char *rest = text_of_file(path, (char *)copy->data, size, &error);
    unsigned bad_lines = 0;

    if (!rest)
        problems_add(problems, PROBLEM_CONFIG_INVALID, "%s", error->message);
    for (unsigned number = 1; rest && bad_lines < MAX_BAD_LINES; number++) {
        char *line = g_strstrip(strsep(&rest, "\n"));
        const char *hint = ini_hint(line);
        const char *wrong = strchr(line, '\r')
                                ? "lines end in a bare carriage return; save it with Unix line ends"
                                : parse_line(entries, path, number, line);
        IniEntry *last = entries->len ? entries->pdata[entries->len - 1] : NULL;

        if (wrong) {
            problems_add(problems, PROBLEM_CONFIG_INVALID, "%s:%u: %s%s", path, number, wrong,
                         hint);
            bad_lines++;
        }
        if (!rest && last && last->line == number)
            last->is_unterminated = true;
    }
    g_ptr_array_extend_and_steal(all, entries);
}

const char *ini_hint(const char *text)
{
    return strstr(text, NO_BREAK_SPACE) ? "; the line has a no-break space, so retype it" : "";
}

char *ini_plain_value(const char *value)
{
    const char *end = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;

    if (end && is_blank_or_comment(end + 1))
        return g_strndup(value + 1, (size_t)(end - value - 1));
    for (end = value; *end; end++) {
        if (*end == '#' && (end == value || g_ascii_isspace(end[-1])))
            break;
    }
    return g_strchomp(g_strndup(value, (size_t)(end - value)));
}

char **ini_words(const char *text)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();

    while (*(text += strspn(text, WORD_SEPARATORS))) {
        g_autofree char *word = g_strndup(text, strcspn(text, WORD_SEPARATORS));

        g_strv_builder_add(words, word);
        text += strlen(word);
    }
    return g_strv_builder_end(words);
}
