// SPDX-License-Identifier: GPL-2.0-or-later
/* A configuration's life: parsed by ini.c and build.c, sent to workers, and asked for profiles. */
#include "config/config.h"

#include "base/problems.h"
#include "config/build.h"
#include "config/keys.h"

#include <string.h>

static Config *config_new(const char *path, GPtrArray *entries, GPtrArray *problems)
{
    Config *config = g_rc_box_new0(Config);

    config->path = g_strdup(path);
    config->entries = g_ptr_array_ref(entries);
    config->profiles = g_ptr_array_new_with_free_func((GDestroyNotify)profile_free);
    config->by_section = g_hash_table_new(g_str_hash, g_str_equal);
    config->peers = peers_new();
    build_config(config, problems);
    return config;
}

static void config_clear(void *data)
{
    Config *config = data;

    g_free(config->path);
    g_strfreev(config->keyrings);
    g_strfreev(config->namespaces);
    g_free(config->tags_directory);
    peers_free(config->peers);
    g_hash_table_unref(config->by_section);
    g_ptr_array_unref(config->profiles);
    g_ptr_array_unref(config->entries);
}

Config *config_ref(Config *config)
{
    return g_rc_box_acquire(config);
}

void config_unref(Config *config)
{
    g_rc_box_release_full(config, config_clear);
}

/* The entry on the last line of @text, which no newline ends; or NULL. */
static const IniEntry *unterminated_entry(const GPtrArray *entries, const char *text, size_t size)
{
    const IniEntry *last = entries->len ? entries->pdata[entries->len - 1] : NULL;
    unsigned lines = 1;

    for (size_t i = 0; i < size; i++)
        lines += text[i] == '\n';
    return last && last->line == lines ? last : NULL;
}

Config *config_parse_anyway(const char *path, const char *text, size_t size, GPtrArray *problems)
{
    g_autoptr(GPtrArray) entries = ini_parse(path, text, size, problems);
    Config *config = config_new(path, entries, problems);

    config->unterminated = unterminated_entry(entries, text, size);
    return config;
}

Config *config_parse(const char *path, const char *text, size_t size, GPtrArray *problems)
{
    unsigned errors_before = problems_count(problems, SEVERITY_ERROR);
    g_autoptr(Config) config = config_parse_anyway(path, text, size, problems);

    if (problems_count(problems, SEVERITY_ERROR) > errors_before)
        return NULL;
    return g_steal_pointer(&config);
}

/* The value that a worker gets for @entry; NULL for an unknown key, which could hold anything. */
static const char *exported_value(const Section *section, const IniEntry *entry)
{
    const Key *key = section ? key_find(section->scope, entry->key) : NULL;
    g_autofree char *plain = key && key->flags & KEY_PRIVATE ? ini_plain_value(entry->value) : NULL;
    bool is_set = plain && *plain;

    if (!plain)
        return key ? entry->value : NULL;
    explicit_bzero(plain, strlen(plain));
    return is_set ? "/withheld" : "";
}

/* Each entry goes as its line, key and value. A heading has no key, and its text as the value. */
GVariant *config_export(const Config *config)
{
    const Section *section = NULL;
    GVariantBuilder list;

    g_variant_builder_init(&list, G_VARIANT_TYPE("a(uayay)"));
    for (unsigned i = 0; i < config->entries->len; i++) {
        const IniEntry *entry = config->entries->pdata[i];
        g_auto(GStrv) words = entry->key ? NULL : ini_words(entry->section);
        const char *value = entry->key ? exported_value(section, entry) : entry->section;

        if (words)
            section = section_find(words);
        if (value)
            g_variant_builder_add(&list, "(u^ay^ay)", entry->line, entry->key ? entry->key : "",
                                  value);
    }
    return g_variant_new("(^aya(uayay))", config->path, &list);
}

Config *config_import(GVariant *exported)
{
    g_autoptr(GPtrArray) already_reported = problems_new();
    g_autoptr(GPtrArray) entries = ini_new();
    g_autoptr(GVariantIter) list = NULL;
    const char *path, *section = "", *key, *value;
    unsigned line;

    g_variant_get(exported, "(^&aya(uayay))", &path, &list);
    while (g_variant_iter_next(list, "(u^&ay^&ay)", &line, &key, &value)) {
        if (!*key)
            section = value;
        ini_add(entries, line, section, *key ? key : NULL, *key ? value : NULL);
    }
    return config_new(path, entries, already_reported);
}

void config_pack(const Config *config, Secret **pack)
{
    pack_text(pack, config->path);
    pack_number(pack, config->entries->len);
    for (unsigned i = 0; i < config->entries->len; i++) {
        const IniEntry *entry = config->entries->pdata[i];

        pack_number(pack, entry->line);
        pack_text(pack, entry->section);
        pack_text(pack, entry->key);
        if (entry->key)
            pack_text(pack, entry->value);
    }
}

Config *config_unpack(Unpack *unpack)
{
    g_autoptr(GPtrArray) already_reported = problems_new();
    g_autoptr(GPtrArray) entries = ini_new();
    const char *path = unpack_text(unpack);

    for (unsigned left = unpack_count(unpack); left > 0; left--) {
        unsigned line = (unsigned)unpack_number(unpack);
        const char *section = unpack_text(unpack);
        const char *key = unpack_optional_text(unpack);

        ini_add(entries, line, section, key, key ? unpack_text(unpack) : NULL);
    }
    return config_new(path, entries, already_reported);
}

const Profile *config_find_profile(const Config *config, const char *section)
{
    return g_hash_table_lookup(config->by_section, section);
}

GPtrArray *config_matches(const Config *config, const Terms *terms)
{
    GPtrArray *profiles = g_ptr_array_new();

    peers_match(config->peers, terms, profiles);
    g_ptr_array_add(profiles, config->profiles->pdata[terms->role]);
    return profiles;
}

const Profile *config_profile(const Config *config, const Terms *terms)
{
    g_autoptr(GPtrArray) profiles = config_matches(config, terms);

    return profiles->pdata[0];
}

const Profile *config_identity_profile(const Config *config, const Terms *terms,
                                       const char *server_name)
{
    const Profile *chosen =
        terms->role == ROLE_SERVER ? peers_match_sni(config->peers, server_name) : NULL;

    return chosen ? chosen : config_profile(config, terms);
}

bool config_profile_is_possible(const Config *config, const Terms *terms, const Profile *profile)
{
    return profile->by_sni ? terms->role == ROLE_SERVER : profile == config_profile(config, terms);
}

static void add_tag_rules(GPtrArray *rules, const RuleSet *set)
{
    for (unsigned i = 0; i < rules_count(set); i++) {
        if (rules_get(set, i)->kind == RULE_TAG)
            g_ptr_array_add(rules, (void *)rules_get(set, i));
    }
}

GPtrArray *config_tag_rules(const Config *config)
{
    GPtrArray *rules = g_ptr_array_new();

    for (unsigned i = 0; i < config->profiles->len; i++) {
        const Profile *profile = config->profiles->pdata[i];

        add_tag_rules(rules, profile->allow);
        add_tag_rules(rules, profile->deny);
    }
    return rules;
}
