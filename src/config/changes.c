// SPDX-License-Identifier: GPL-2.0-or-later
/* Compares a configuration with the one before it, for restrictions that have gone. */
#include "config/changes.h"

#include "config/keys.h"

#include <string.h>

#define FIELD(type, object) G_STRUCT_MEMBER(type, object, key->offset)

/* Returns the line that gives @key a value, or NULL. */
static const IniEntry *line_for(GHashTable *settings, const Key *key)
{
    const IniEntry *entry = g_hash_table_lookup(settings, key);
    g_autofree char *value = entry ? ini_plain_value(entry->value) : NULL;

    return value && *value ? entry : NULL;
}

/*
 * Returns whether @was has gone, so that the default counts now, or a line that it used to
 * override.
 */
static bool is_withdrawn(const Config *config, const IniEntry *was, const IniEntry *now)
{
    if (!now)
        return true;
    if (g_str_equal(was->path, config->path))
        return false;
    return g_str_equal(now->path, config->path) || strcmp(now->path, was->path) < 0;
}

/*
 * Returns whether the value that @next falls back on is laxer than that of @old. Both are a Profile
 * or a Config.
 */
static bool falls_back_laxer(const Key *key, const void *old, const void *next)
{
    switch (key->guard) {
    case GUARD_NONE:
        return false;
    case GUARD_TEXT:
        return g_strcmp0(FIELD(char *, old), FIELD(char *, next)) != 0;
    case GUARD_ON:
        return FIELD(bool, old) && !FIELD(bool, next);
    case GUARD_OFF:
        return !FIELD(bool, old) && FIELD(bool, next);
    case GUARD_SUBSET:
        return FIELD(AlgorithmSet, next) & ~FIELD(AlgorithmSet, old);
    case GUARD_LEVEL:
        return FIELD(unsigned, next) < FIELD(unsigned, old);
    default:
        return true;
    }
}

static bool has_lost_setting(const Config *config, const Key *key, const Profile *old,
                             const Profile *next)
{
    const IniEntry *was = line_for(old->settings, key);
    const IniEntry *now = next ? line_for(next->settings, key) : NULL;

    if (key->guard == GUARD_NONE || !was)
        return false;
    /* The peers of a section that has gone may fall to any other section. */
    if (!next)
        return true;
    if (now && key->guard == GUARD_EACH_FILE)
        return g_strv_length(FIELD(char **, next)) < g_strv_length(FIELD(char **, old));
    return is_withdrawn(config, was, now) && falls_back_laxer(key, old, next);
}

static const Rule *find_lost_rule(const Key *key, const Profile *old, const Profile *next)
{
    const RuleSet *was = FIELD(RuleSet *, old), *now = next ? FIELD(RuleSet *, next) : NULL;

    if (!rules_have_kind(was, rule_kind_of_key(key->name)))
        return NULL;
    if (key->guard == GUARD_EACH_RULE)
        return rules_find_lost(was, now);
    return now ? NULL : rules_get(was, 0);
}

static bool report_loss(const IniEntry *entry, const char *section, const char *what,
                        GError **error)
{
    return config_error(
        error,
        "%s: [%s] has lost its %s, which would let more peers in; reload tlshd if that is meant",
        entry->path, section, what);
}

static bool keeps_guards(const Config *now, const Profile *old, GError **error)
{
    const Profile *next = config_find_profile(now, old->section);

    for (const Key *key = config_keys; key->name; key++) {
        const Rule *rule = key->flags & KEY_RULE ? find_lost_rule(key, old, next) : NULL;
        g_autofree char *line =
            rule ? g_strconcat(rule->entry->key, " = ", rule->entry->value, NULL) : NULL;

        if (rule)
            return report_loss(rule->entry, old->section, line, error);
        if (has_lost_setting(now, key, old, next))
            return report_loss(line_for(old->settings, key), old->section, key->name, error);
    }
    return true;
}

static bool keeps_global_guards(const Config *was, const Config *now, GError **error)
{
    for (const Key *key = config_keys; key->name; key++) {
        const IniEntry *entry = line_for(was->settings, key);

        if (entry && is_withdrawn(now, entry, line_for(now->settings, key)) &&
            falls_back_laxer(key, was, now))
            return report_loss(entry, entry->section, key->name, error);
    }
    return true;
}

static bool same_entry(const IniEntry *a, const IniEntry *b)
{
    return g_strcmp0(a->value, b->value) == 0 && g_strcmp0(a->key, b->key) == 0 &&
           g_strcmp0(a->section, b->section) == 0;
}

static bool has_entry(const Config *config, const IniEntry *wanted)
{
    for (unsigned i = 0; i < config->entries->len; i++) {
        if (same_entry(config->entries->pdata[i], wanted))
            return true;
    }
    return false;
}

/* The first half of "allow.subject = O=Site,OU=Storage" is a wider rule. */
static bool ends_whole(const Config *was, const Config *now, GError **error)
{
    for (unsigned i = 0; i < now->entries->len; i++) {
        const IniEntry *last = now->entries->pdata[i];
        const Key *key =
            last->is_unterminated && last->key ? key_find(SCOPE_PROFILE, last->key) : NULL;

        if (key && key_is_strict(key) && !has_entry(was, last))
            return config_error(
                error,
                "%s:%u: [%s] %s: the line has no newline, so the file may be cut short; add a newline, or reload tlshd",
                last->path, last->line, last->section, last->key);
    }
    return true;
}

bool changes_look_finished(const Config *was, const Config *now, GError **error)
{
    for (unsigned i = 0; i < was->profiles->len; i++) {
        if (!keeps_guards(now, was->profiles->pdata[i], error))
            return false;
    }
    return keeps_global_guards(was, now, error) && ends_whole(was, now, error);
}

bool changes_exist(const Config *was, const Config *now)
{
    if (was->entries->len != now->entries->len)
        return true;
    for (unsigned i = 0; i < was->entries->len; i++) {
        if (!same_entry(was->entries->pdata[i], now->entries->pdata[i]))
            return true;
    }
    return false;
}
