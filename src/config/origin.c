// SPDX-License-Identifier: GPL-2.0-or-later
/* Follows inheritance from a peer section to its role's, and finds the line that a message is
 * about. */
#include "config/origin.h"

#include <string.h>

const IniEntry *origin_own_identity(const Profile *profile)
{
    for (const Key *key = config_keys; key->name; key++) {
        if (key->flags & KEY_IDENTITY && g_hash_table_contains(profile->settings, key))
            return g_hash_table_lookup(profile->settings, key);
    }
    return NULL;
}

/* Returns the section whose lines for @key count in @profile. */
static const Profile *setter(const Profile *profile, const Key *key)
{
    if (!profile->parent || g_hash_table_contains(profile->settings, key) ||
        (key->flags & KEY_IDENTITY && origin_own_identity(profile)))
        return profile;
    return profile->parent;
}

const IniEntry *origin_entry(const Profile *profile, const Key *key)
{
    return g_hash_table_lookup(setter(profile, key)->settings, key);
}

GPtrArray *origin_entries(const Profile *profile, const Key *key)
{
    const GPtrArray *repeated = setter(profile, key)->repeated;
    GPtrArray *entries = g_ptr_array_new();

    if (!(key->flags & KEY_REPEATED) && origin_entry(profile, key))
        g_ptr_array_add(entries, (void *)origin_entry(profile, key));
    for (unsigned i = 0; key->flags & KEY_REPEATED && i < repeated->len; i++) {
        if (g_ascii_strcasecmp(((const IniEntry *)repeated->pdata[i])->key, key->name) == 0)
            g_ptr_array_add(entries, repeated->pdata[i]);
    }
    return entries;
}

/* Of the lines for a repeated key, this prefers one whose value is in @text. */
static const IniEntry *line_in(const char *text, const Profile *profile, const Key *key)
{
    g_autoptr(GPtrArray) entries = origin_entries(profile, key);

    for (unsigned i = 0; key->flags & KEY_REPEATED && i < entries->len; i++) {
        g_autofree char *value = ini_plain_value(((const IniEntry *)entries->pdata[i])->value);

        if (strstr(text, value))
            return entries->pdata[i];
    }
    return origin_entry(profile, key);
}

/* A message names its key first. Of x509.crl and x509.crl_url, the later in the table wins. */
static const IniEntry *line_behind(const char *text, const Profile *profile)
{
    const Key *named = NULL;
    const char *first = NULL;

    for (const Key *key = config_keys; key->name; key++) {
        const char *at = strstr(text, key->name);

        if (at && (!first || at <= first) && origin_entry(profile, key)) {
            named = key;
            first = at;
        }
    }
    return named ? line_in(text, profile, named) : profile->heading;
}

char *origin_describe(const Config *config, const Profile *profile, const char *text)
{
    const IniEntry *entry = line_behind(text, profile);

    if (!entry || g_str_equal(entry->path, config->path))
        return g_strdup_printf("%s: [%s] %s", config->path, profile->section, text);
    return g_strdup_printf("%s:%u: [%s] %s", entry->path, entry->line, profile->section, text);
}
