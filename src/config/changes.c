// SPDX-License-Identifier: GPL-2.0-or-later
/* Compares a configuration with the one before it, for restrictions that have gone. */
#include "config/changes.h"

#include "config/keys.h"

#define FIELD(type, profile) G_STRUCT_MEMBER(type, profile, key->offset)

static bool has_line(const Profile *profile, const Key *key)
{
    const IniEntry *entry = g_hash_table_lookup(profile->settings, key);
    g_autofree char *value = entry ? ini_plain_value(entry->value) : NULL;

    return value && *value;
}

/* Whether the default or inherited value that @next falls back on is laxer than that of @old. */
static bool falls_back_laxer(const Key *key, const Profile *old, const Profile *next)
{
    switch (key->guard) {
    case GUARD_TEXT:
        return g_strcmp0(FIELD(char *, old), FIELD(char *, next)) != 0;
    case GUARD_ON:
        return FIELD(bool, old) && !FIELD(bool, next);
    case GUARD_OFF:
        return !FIELD(bool, old) && FIELD(bool, next);
    case GUARD_SUBSET:
        return FIELD(AlgorithmSet, next) & ~FIELD(AlgorithmSet, old);
    case GUARD_VERSION:
        return FIELD(DtlsVersion, next) < FIELD(DtlsVersion, old);
    default:
        return true;
    }
}

static bool has_lost_setting(const Key *key, const Profile *old, const Profile *next)
{
    if (key->guard == GUARD_NONE || !has_line(old, key))
        return false;
    /* The peers of a section that has gone may fall to any other section. */
    if (!next)
        return true;
    if (!has_line(next, key))
        return falls_back_laxer(key, old, next);
    return key->guard == GUARD_EACH_FILE &&
           g_strv_length(FIELD(char **, next)) < g_strv_length(FIELD(char **, old));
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

/* Names the line of @key that kept peers out and that @next lacks, or returns NULL. */
static char *find_lost_line(const Key *key, const Profile *old, const Profile *next)
{
    const Rule *rule;

    if (!(key->flags & KEY_RULE))
        return has_lost_setting(key, old, next) ? g_strdup(key->name) : NULL;
    rule = find_lost_rule(key, old, next);
    return rule ? g_strconcat(rule->entry->key, " = ", rule->entry->value, NULL) : NULL;
}

static bool keeps_guards(const Config *now, const Profile *old, GError **error)
{
    const Profile *next = config_find_profile(now, old->section);

    for (const Key *key = config_keys; key->name; key++) {
        g_autofree char *lost = find_lost_line(key, old, next);

        if (lost)
            return reject(
                error,
                "%s: [%s] has lost its %s, which would let more peers in; reload tlshd if that is meant",
                now->path, old->section, lost);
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
        if (!keeps_guards(now, was->profiles->pdata[i], error))
            return false;
    }
    return ends_whole(was, now, error);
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
