// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Compares an unknown name with the known ones. That gives a hint, but also decides between a
 * warning and an error, so it runs for every unknown line of a file, however many there are.
 */
#include "config/suggest.h"

#include "config/rule_syntax.h"

#include <string.h>

#define MAX_NAME_BYTES 64

typedef struct {
    const char *typed;
    const char *best; /* This is NULL if no name is likely. */
    size_t distance;
} Guess;

/*
 * Returns how many characters must be added, removed or changed to turn @typed, whatever its case,
 * into @name. Most names are far off, so it stops with some number over @limit as soon as it can.
 */
static size_t edit_distance(const char *typed, const char *name, size_t limit)
{
    size_t rows = strnlen(typed, MAX_NAME_BYTES + 1), columns = strlen(name);
    size_t row[MAX_NAME_BYTES + 1];

    if (MAX(rows, columns) > MIN(MAX_NAME_BYTES, MIN(rows, columns) + limit))
        return limit + 1;
    for (size_t j = 0; j <= columns; j++)
        row[j] = j;
    for (size_t i = 1; i <= rows; i++) {
        char letter = g_ascii_tolower(typed[i - 1]);
        size_t diagonal = row[0]++;

        for (size_t j = 1; j <= columns; j++) {
            size_t change = diagonal + (letter != name[j - 1]);

            diagonal = row[j];
            row[j] = MIN(change, MIN(row[j], row[j - 1]) + 1);
        }
        /* No value along the diagonal that ends in the result is greater than the result. */
        if (i + columns >= rows && row[i + columns - rows] > limit)
            return limit + 1;
    }
    return row[columns];
}

static bool is_within(const char *typed, const char *name, size_t limit)
{
    return edit_distance(typed, name, limit) <= limit;
}

static size_t slips_allowed(const char *name)
{
    return strlen(name) / 3;
}

/* As "certificate" is of "x509.certificate". A word of more than three letters may have a slip. */
static bool is_last_word(const char *typed, const char *name)
{
    const char *dot = strrchr(name, '.');

    return dot && is_within(typed, dot + 1, strlen(dot + 1) > 3);
}

static void consider(Guess *guess, const char *name)
{
    size_t limit = is_last_word(guess->typed, name) ? MAX_NAME_BYTES : slips_allowed(name);
    size_t distance = edit_distance(guess->typed, name, limit);

    if (distance <= limit && (!guess->best || distance < guess->distance)) {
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

const Section *section_guess(const char *name)
{
    Guess guess = guess_section(name);

    if (!guess.best || guess.distance > 2)
        return NULL;
    return section_find((char *[]){ (char *)guess.best, NULL });
}

bool section_looks_like_peers(const char *name)
{
    if (section_guess(name))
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

/* Returns the key without the no-break spaces and the like that pasting leaves around it. */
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

    return is_within(word, "allow", 2) || is_within(word, "deny", 1) ||
           starts_with(name, "allow") || starts_with(name, "den") ||
           rule_kind_of_key(name) != N_RULE_KINDS;
}

bool key_looks_strict(const char *typed)
{
    g_autofree char *name = visible_part(typed);
    Guess guess = guess_key(SCOPE_PROFILE, name);

    /* x509.crl_file is near to x509.crl_url, but stands for x509.crl. */
    if (g_strcmp0(guess.best, "x509.crl_url") == 0 && !strcasestr(name, "ur"))
        return false;
    if (guess.best && key_is_strict(key_find(SCOPE_PROFILE, guess.best)))
        return true;
    if (guess.best && guess.distance <= slips_allowed(guess.best))
        return false;
    /* x509.key ends as allow.key does, but is a likelier slip for x509.private_key. */
    return (looks_like_rule(name) && g_ascii_strcasecmp(name, "x509.key") != 0) ||
           starts_with(name, "tls.") || strcasestr(name, "require") || strcasestr(name, "strict") ||
           strcasestr(name, "bind");
}

StoreKey key_guess_store(const char *typed)
{
    /* Other programs have these words in their keys for a trust store. */
    static const char *const store_words[] = { "trust",   "cafile", "ca_file", "capath",
                                               "ca_path", "cacert", "ca_cert" };
    g_autofree char *name = visible_part(typed);
    const char *dot = strrchr(name, '.'), *word = dot ? dot + 1 : name;

    for (size_t i = 0; i < G_N_ELEMENTS(store_words); i++) {
        if (strcasestr(name, store_words[i]))
            return STORE_KEY_TRUSTSTORE;
    }
    if (g_ascii_strcasecmp(word, "ca") == 0 || is_within(word, "truststore", 3))
        return STORE_KEY_TRUSTSTORE;
    /* These two are as near to x509.crl, but stand for a certificate. */
    if (g_ascii_strcasecmp(word, "crt") == 0 || g_ascii_strcasecmp(word, "cert") == 0)
        return STORE_KEY_NONE;
    if (strcasestr(name, "crl") || strcasestr(name, "revo") || is_within(name, "x509.crl", 2))
        return STORE_KEY_CRL;
    return STORE_KEY_NONE;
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
            "; a rule is allow. or deny., then address, dns, ip_san, uri, subject, issuer, fingerprint, key, psk, nqn or tag, and there is deny.serial");
    return guess.best ? g_strdup_printf("; did you mean %s?", guess.best) : g_strdup("");
}
