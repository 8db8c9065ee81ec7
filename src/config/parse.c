// SPDX-License-Identifier: GPL-2.0-or-later
#include "config/parse.h"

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
    config->settings = g_hash_table_new(NULL, NULL);
    build_config(config, problems);
    return config;
}

Config *config_parse_anyway(const ConfigFile *files, unsigned count, GPtrArray *problems)
{
    g_autoptr(GPtrArray) entries = ini_new();

    for (unsigned i = 0; i < count; i++)
        ini_parse(entries, files[i].path, files[i].text, files[i].size, problems);
    return config_new(files[0].path, entries, problems);
}

Config *config_parse(const ConfigFile *files, unsigned count, GPtrArray *problems)
{
    unsigned errors_before = problems_count(problems, SEVERITY_ERROR);
    g_autoptr(Config) config = config_parse_anyway(files, count, problems);

    if (problems_count(problems, SEVERITY_ERROR) > errors_before)
        return NULL;
    return g_steal_pointer(&config);
}

/* This is NULL for an unknown key, which could hold anything. */
static char *exported_value(const Section *section, const IniEntry *entry,
                            char *(*redact)(const char *value))
{
    const Key *key = section ? key_find(section->scope, entry->key) : NULL;
    g_autofree char *plain = NULL;
    char *shown;

    if (!key)
        return NULL;
    if (!(key->flags & KEY_PRIVATE))
        return g_strdup(entry->value);
    plain = ini_plain_value(entry->value);
    shown = *plain ? redact(plain) : g_strdup("");
    explicit_bzero(plain, strlen(plain));
    return shown;
}

/* A heading goes as its path, line and text. A key goes as its line, name and value. */
GVariant *config_export_redacted(const Config *config, char *(*redact)(const char *value))
{
    const Section *section = NULL;
    GVariantBuilder list;

    g_variant_builder_init(&list, G_VARIANT_TYPE("a(ayuayay)"));
    for (unsigned i = 0; i < config->entries->len; i++) {
        const IniEntry *entry = config->entries->pdata[i];
        g_auto(GStrv) words = entry->key ? NULL : ini_words(entry->section);
        g_autofree char *value = entry->key ? exported_value(section, entry, redact) : NULL;

        if (words) {
            section = section_find(words);
            g_variant_builder_add(&list, "(^ayu^ay^ay)", entry->path, entry->line, "",
                                  entry->section);
        } else if (value) {
            g_variant_builder_add(&list, "(^ayu^ay^ay)", "", entry->line, entry->key, value);
        }
    }
    return g_variant_new("(^aya(ayuayay))", config->path, &list);
}

static char *withhold(const char *value)
{
    return g_strdup("/withheld");
}

GVariant *config_export(const Config *config)
{
    return config_export_redacted(config, withhold);
}

Config *config_import(GVariant *exported)
{
    g_autoptr(GPtrArray) already_reported = problems_new();
    g_autoptr(GPtrArray) entries = ini_new();
    g_autoptr(GVariantIter) list = NULL;
    const char *main_path, *path, *section = "", *key, *value;
    unsigned line;

    g_variant_get(exported, "(^&aya(ayuayay))", &main_path, &list);
    while (g_variant_iter_next(list, "(^&ayu^&ay^&ay)", &path, &line, &key, &value)) {
        if (!*key)
            section = value;
        ini_add(entries, path, line, section, *key ? key : NULL, *key ? value : NULL);
    }
    return config_new(main_path, entries, already_reported);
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
        pack_text(pack, entry->key ? entry->value : entry->path);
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
        const char *value_or_path = unpack_text(unpack);

        ini_add(entries, value_or_path, line, section, key, key ? value_or_path : NULL);
    }
    return config_new(path, entries, already_reported);
}
