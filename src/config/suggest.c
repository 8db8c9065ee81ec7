// SPDX-License-Identifier: GPL-2.0-or-later
#include "config/suggest.h"

#include "base/text.h"
#include "config/rule_syntax.h"

#include <string.h>

#define MAX_NAME_BYTES 64

typedef struct {
    const char *typed;
    const char *best;
    size_t distance;
} Guess;

/* A name is likely if at most a third of it differs, or only a dotted prefix is missing. */
static void consider(Guess *guess, const char *name)
{
    const char *last_word = strrchr(name, '.');
    size_t distance;

    if (strlen(guess->typed) > MAX_NAME_BYTES)
        return;
    distance = text_distance(guess->typed, name);
    if ((distance <= strlen(name) / 3 ||
         (last_word && text_distance(guess->typed, last_word + 1) <= (strlen(last_word) > 4))) &&
        (!guess->best || distance < guess->distance)) {
        guess->best = name;
        guess->distance = distance;
    }
}

static Guess guess_section(const char *name)
{
    Guess guess = { .typed = name };

    for (const Section *section = config_sections; section->name; section++)
        consider(&guess, section->name);
    return guess;
}

static Guess guess_key(Scope scope, const char *name)
{
    Guess guess = { .typed = name };

    for (const Key *key = config_keys; key->name; key++) {
        if (key->scope == scope)
            consider(&guess, key->name);
    }
    return guess;
}

static bool starts_with(const char *text, const char *prefix)
{
    return g_ascii_strncasecmp(text, prefix, strlen(prefix)) == 0;
}

bool section_looks_like_peers(const char *name)
{
    Guess guess = guess_section(name);

    if (guess.best && guess.distance <= 2)
        return false;
    return name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z "._-")] ||
           starts_with(name, "authenticate.client") || starts_with(name, "authenticate.server") ||
           starts_with(name, "peer");
}

char *section_suggest(const char *name)
{
    Guess guess = guess_section(name);

    if (section_looks_like_peers(name))
        return g_strdup(
            "; a peer section looks like [authenticate.client nas.example.com] or [authenticate.server 192.0.2.0/24]");
    return guess.best ? g_strdup_printf("; did you mean [%s]?", guess.best) : g_strdup("");
}

static char *visible_part(const char *typed)
{
    GString *name = g_string_new("");

    for (; *typed; typed++) {
        if (g_ascii_isprint(*typed))
            g_string_append_c(name, *typed);
    }
    return g_strstrip(g_string_free(name, false));
}

static bool looks_like_rule(const char *name)
{
    g_autofree char *word = g_strndup(name, MIN(strcspn(name, "._- :"), MAX_NAME_BYTES));

    return text_distance(word, "allow") <= 2 || text_distance(word, "deny") <= 1 ||
           starts_with(name, "allow") || starts_with(name, "den") ||
           rule_kind_of_key(name) != N_RULE_KINDS;
}

bool key_looks_strict(const char *typed)
{
    g_autofree char *name = visible_part(typed);
    Guess guess = guess_key(SCOPE_PROFILE, name);

    if (guess.best && guess.distance <= strlen(guess.best) / 3)
        return key_is_strict(key_find(SCOPE_PROFILE, guess.best));
    return (guess.best && key_is_strict(key_find(SCOPE_PROFILE, guess.best))) ||
           (looks_like_rule(name) && g_ascii_strcasecmp(name, "x509.key") != 0) ||
           starts_with(name, "tls.") || strcasestr(name, "require") || strcasestr(name, "strict") ||
           strcasestr(name, "bind");
}

char *key_suggest(Scope scope, const char *name)
{
    g_autoptr(GString) homes = g_string_new("");
    Guess guess = guess_key(scope, name);

    for (const Section *section = config_sections; section->name; section++) {
        if (key_find(section->scope, name))
            g_string_append_printf(homes, "%s [%s]", homes->len ? " or" : "", section->name);
    }
    if (homes->len)
        return g_strdup_printf("; it belongs in%s", homes->str);
    if (looks_like_rule(name) && (!guess.best || guess.distance > 1))
        return g_strdup(
            "; a rule is allow. or deny., then address, dns, ip_san, uri, subject, issuer, fingerprint, key, psk, nqn or tag");
    return guess.best ? g_strdup_printf("; did you mean %s?", guess.best) : g_strdup("");
}
