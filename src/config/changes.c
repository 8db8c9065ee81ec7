// SPDX-License-Identifier: GPL-2.0-or-later
/* Compares a configuration with the one before it, for restrictions that have gone. */
#include "config/changes.h"

#include "config/keys.h"

static bool fail_lost(const Config *now, const Profile *profile, const char *what, GError **error)
{
    return reject(
        error,
        "%s: [%s] has lost its %s, which would let more peers in; reload tlshd if that is meant",
        now->path, profile->section, what);
}

static bool has_setting(const Profile *profile, const Key *key)
{
    const IniEntry *entry = profile ? g_hash_table_lookup(profile->settings, key) : NULL;
    g_autofree char *value = entry ? ini_plain_value(entry->value) : NULL;

    return value && *value;
}

static bool keeps_restrictions(const Config *now, const Profile *old, GError **error)
{
    const Profile *new = config_find_profile(now, old->section);
    const Rule *lost = rules_find_lost(old->deny, new ? new->deny : NULL);

    for (const Key *key = config_keys; key->name; key++) {
        if (!(key->flags & (KEY_IDENTITY | KEY_RULE)) && has_setting(old, key) &&
            !has_setting(new, key))
            return fail_lost(now, old, key->name, error);
    }
    if (old->crls && new && new->crls && g_strv_length(new->crls) < g_strv_length(old->crls))
        return fail_lost(now, old, "further x509.crl", error);
    if (lost) {
        g_autofree char *rule = g_strconcat(lost->entry->key, " = ", lost->entry->value, NULL);

        return fail_lost(now, old, rule, error);
    }
    if (old->allow && !(new && new->allow))
        return fail_lost(now, old, "allow rules", error);
    return !old->pins || (new && new->pins) || fail_lost(now, old, "x509.pin", error);
}

static bool has_entry(const Config *config, const IniEntry *wanted)
{
    for (unsigned i = 0; i < config->entries->len; i++) {
        const IniEntry *entry = config->entries->pdata[i];

        if (g_strcmp0(entry->value, wanted->value) == 0 &&
            g_strcmp0(entry->key, wanted->key) == 0 && g_str_equal(entry->section, wanted->section))
            return true;
    }
    return false;
}

/* The first half of "allow.subject = O=Site,OU=Storage" is a wider rule. */
static bool ends_whole(const Config *was, const Config *now, GError **error)
{
    const IniEntry *last = now->unterminated;
    const Key *key = last && last->key ? key_find(SCOPE_PROFILE, last->key) : NULL;

    return !key || !key_is_strict(key) || has_entry(was, last) ||
           reject(
               error,
               "%s:%u: [%s] %s: the line has no end, so it may be cut short; add a newline, or reload tlshd",
               now->path, last->line, last->section, last->key);
}

bool changes_look_finished(const Config *was, const Config *now, GError **error)
{
    for (unsigned i = 0; i < was->profiles->len; i++) {
        if (!keeps_restrictions(now, was->profiles->pdata[i], error))
            return false;
    }
    return ends_whole(was, now, error);
}
