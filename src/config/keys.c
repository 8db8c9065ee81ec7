// SPDX-License-Identifier: GPL-2.0-or-later
#include "config/keys.h"

#include "base/text.h"
#include "config/ini.h"

#include <string.h>

#define MAX_COUNT 1000000

static bool parse_range(const char *value, unsigned min, unsigned *field, GError **error)
{
    g_autofree char *plain = ini_plain_value(value);
    guint64 number;

    if (!g_ascii_string_to_unsigned(plain, 10, min, MAX_COUNT, &number, NULL))
        return fail(error, CAUSE_NO_CREDENTIALS, "\"%s\" is not a whole number from %u to %u",
                    plain, min, MAX_COUNT);
    *field = (unsigned)number;
    return true;
}

static bool parse_number(const char *value, void *field, GError **error)
{
    return parse_range(value, 0, field, error);
}

static bool parse_count(const char *value, void *field, GError **error)
{
    return parse_range(value, 1, field, error);
}

/* Holds @value as "v" in group "g", so that GKeyFile can undo its own backslash escapes. */
static GKeyFile *escaped_value(const char *value)
{
    g_autofree char *plain = ini_plain_value(value);
    GKeyFile *file = g_key_file_new();

    g_key_file_set_value(file, "g", "v", plain);
    return file;
}

static bool parse_path(const char *value, void *field, GError **error)
{
    g_autoptr(GKeyFile) file = escaped_value(value);
    g_autoptr(GError) invalid = NULL;
    g_autofree char *path = g_key_file_get_string(file, "g", "v", &invalid);
    char **out = field;

    if (invalid)
        return fail(error, CAUSE_NO_CREDENTIALS,
                    "the path is not UTF-8, or has a backslash that is not doubled");
    g_free(*out);
    *out = *path ? g_steal_pointer(&path) : NULL;
    return true;
}

static bool parse_list(const char *value, void *field, GError **error)
{
    g_autoptr(GKeyFile) file = escaped_value(value);
    g_auto(GStrv) items = g_key_file_get_string_list(file, "g", "v", NULL, NULL);
    g_autoptr(GStrvBuilder) list = g_strv_builder_new();
    char ***out = field;

    if (!items)
        return fail(error, CAUSE_NO_CREDENTIALS,
                    "the list is not UTF-8, or has a backslash that is not doubled");
    for (char **item = items; *item; item++) {
        if (*g_strstrip(*item))
            g_strv_builder_add(list, *item);
    }
    g_strfreev(*out);
    *out = g_strv_builder_end(list);
    return true;
}

const Section config_sections[] = {
    { "debug", SCOPE_DEBUG, 0 },
    { "authenticate", SCOPE_AUTHENTICATE, 0 },
    { "authenticate.client", SCOPE_PROFILE, ROLE_CLIENT },
    { "authenticate.server", SCOPE_PROFILE, ROLE_SERVER },
    { "limits", SCOPE_LIMITS, 0 },
    { NULL, 0, 0 },
};

#define GLOBAL(field) offsetof(Config, field)
#define PROFILE(field) offsetof(Profile, field)

/* clang-format off */
const Key config_keys[] = {
    { SCOPE_DEBUG, "loglevel", parse_number, GLOBAL(loglevel), "0", KEY_LENIENT },
    { SCOPE_DEBUG, "tls", parse_number, GLOBAL(tls_debug), "0", KEY_LENIENT },
    { SCOPE_DEBUG, "nl", parse_number, GLOBAL(netlink_debug), "0", KEY_LENIENT },

    { SCOPE_AUTHENTICATE, "keyrings", parse_list, GLOBAL(keyrings), "", 0 },
    { SCOPE_AUTHENTICATE, "network_namespaces", parse_list, GLOBAL(namespaces), "", 0 },

    { SCOPE_LIMITS, "handshakes", parse_count, GLOBAL(max_handshakes), "8192", 0 },
    { SCOPE_LIMITS, "handshakes_per_source", parse_count, GLOBAL(max_handshakes_per_source), "1024", 0 },
    { SCOPE_LIMITS, "workers", parse_number, GLOBAL(max_workers), "0", 0 },
    { SCOPE_LIMITS, "worker_handshakes", parse_count, GLOBAL(worker_handshakes), "10000", 0 },

    { SCOPE_PROFILE, "x509.truststore", parse_path, PROFILE(truststore), NULL, 0 },
    { SCOPE_PROFILE, "x509.crl", parse_path, PROFILE(crl), NULL, 0 },
    { SCOPE_PROFILE, "x509.certificate", parse_path, PROFILE(certificate[IDENTITY_CLASSICAL]), NULL, KEY_PRIVATE },
    { SCOPE_PROFILE, "x509.private_key", parse_path, PROFILE(private_key[IDENTITY_CLASSICAL]), NULL, KEY_PRIVATE },
    { SCOPE_PROFILE, "x509.pq.certificate", parse_path, PROFILE(certificate[IDENTITY_POST_QUANTUM]), NULL, KEY_PRIVATE },
    { SCOPE_PROFILE, "x509.pq.private_key", parse_path, PROFILE(private_key[IDENTITY_POST_QUANTUM]), NULL, KEY_PRIVATE },

    { 0, NULL, NULL, 0, NULL, 0 },
};
/* clang-format on */

const Section *section_find(const char *name)
{
    for (const Section *section = config_sections; section->name; section++) {
        if (g_ascii_strcasecmp(section->name, name) == 0)
            return section;
    }
    return NULL;
}

const Key *key_find(Scope scope, const char *name)
{
    for (const Key *key = config_keys; key->name; key++) {
        if (key->scope == scope && g_ascii_strcasecmp(key->name, name) == 0)
            return key;
    }
    return NULL;
}

typedef struct {
    const char *typed;
    const char *best;
    size_t distance;
} Guess;

/* A name is likely if at most a third of it differs, or only a dotted prefix is missing. */
static void consider(Guess *guess, const char *name)
{
    const char *last_word = strrchr(name, '.');
    size_t distance = text_distance(guess->typed, name);
    bool likely = distance <= strlen(name) / 3 ||
                  (last_word && text_distance(guess->typed, last_word + 1) <= 1);

    if (likely && (!guess->best || distance < guess->distance)) {
        guess->best = name;
        guess->distance = distance;
    }
}

char *section_suggest(const char *name)
{
    Guess guess = { .typed = name };

    for (const Section *section = config_sections; section->name; section++)
        consider(&guess, section->name);
    return guess.best ? g_strdup_printf("; did you mean [%s]?", guess.best) : g_strdup("");
}

char *key_suggest(Scope scope, const char *name)
{
    g_autoptr(GString) homes = g_string_new("");
    Guess guess = { .typed = name };

    for (const Section *section = config_sections; section->name; section++) {
        if (key_find(section->scope, name))
            g_string_append_printf(homes, "%s [%s]", homes->len ? " or" : "", section->name);
    }
    if (homes->len)
        return g_strdup_printf("; it belongs in%s", homes->str);
    for (const Key *key = config_keys; key->name; key++) {
        if (key->scope == scope)
            consider(&guess, key->name);
    }
    return guess.best ? g_strdup_printf("; did you mean %s?", guess.best) : g_strdup("");
}
