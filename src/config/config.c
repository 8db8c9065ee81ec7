// SPDX-License-Identifier: GPL-2.0-or-later
#include "config/config.h"

#include "base/problems.h"
#include "config/ini.h"
#include "config/keys.h"

static void profile_free(void *data)
{
    Profile *profile = data;

    g_free(profile->section);
    g_free(profile->truststore);
    g_free(profile->crl);
    for (int kind = 0; kind < N_IDENTITIES; kind++) {
        g_free(profile->certificate[kind]);
        g_free(profile->private_key[kind]);
    }
    g_free(profile);
}

static void set_defaults(void *object, bool is_profile)
{
    for (const Key *key = config_keys; key->name; key++) {
        if (key->fallback && (key->scope == SCOPE_PROFILE) == is_profile &&
            !key->parse(key->fallback, (char *)object + key->offset, NULL))
            g_error("the default of %s does not parse", key->name);
    }
}

static void add_profile(Config *config, const char *section, Role role)
{
    Profile *profile = g_new0(Profile, 1);

    profile->index = config->profiles->len;
    profile->section = g_strdup(section);
    profile->role = role;
    profile->suites = profile->groups = ~0U;
    profile->psk_only_exchange = true;
    set_defaults(profile, true);
    g_ptr_array_add(config->profiles, profile);
}

static Config *config_new(const char *path, GPtrArray *entries)
{
    Config *config = g_rc_box_new0(Config);

    config->path = g_strdup(path);
    config->entries = g_ptr_array_ref(entries);
    config->profiles = g_ptr_array_new_with_free_func(profile_free);
    set_defaults(config, false);
    for (const Section *section = config_sections; section->name; section++) {
        if (section->scope == SCOPE_PROFILE)
            add_profile(config, section->name, section->role);
    }
    return config;
}

static void config_clear(void *data)
{
    Config *config = data;

    g_free(config->path);
    g_ptr_array_unref(config->entries);
    g_strfreev(config->keyrings);
    g_strfreev(config->namespaces);
    g_ptr_array_unref(config->profiles);
}

Config *config_ref(Config *config)
{
    return g_rc_box_acquire(config);
}

void config_unref(Config *config)
{
    g_rc_box_release_full(config, config_clear);
}

typedef struct {
    Config *config;
    GPtrArray *problems;
    GHashTable *seen; /* a field's address -> the IniEntry that last set it */
} Builder;

G_GNUC_PRINTF(4, 5)
static void complain(const Builder *builder, const IniEntry *entry, Severity severity,
                     const char *format, ...)
{
    g_autofree char *text = NULL;
    va_list args;

    va_start(args, format);
    text = g_strdup_vprintf(format, args);
    va_end(args);
    problems_add(builder->problems, severity, "%s:%u: [%s]%s%s: %s", builder->config->path,
                 entry->line, entry->section, entry->key ? " " : "", entry->key ? entry->key : "",
                 text);
}

static void set_key(const Builder *builder, const IniEntry *entry, const Key *key, void *object)
{
    void *field = (char *)object + key->offset;
    const IniEntry *earlier = g_hash_table_lookup(builder->seen, field);
    g_autoptr(GError) error = NULL;

    if (earlier && !g_str_equal(earlier->value, entry->value))
        complain(builder, entry, SEVERITY_WARNING, "overrides line %u; remove one of the two",
                 earlier->line);
    g_hash_table_insert(builder->seen, field, (void *)entry);

    if (!key->parse(entry->value, field, &error))
        complain(builder, entry, key->flags & KEY_LENIENT ? SEVERITY_WARNING : SEVERITY_ERROR, "%s",
                 error->message);
    else if (!*entry->value && !key->fallback)
        complain(builder, entry, SEVERITY_WARNING, "has no value, so it counts as not set");
}

static void apply_entry(const Builder *builder, const IniEntry *entry)
{
    const Section *section = section_find(entry->section);
    const Key *key = section && entry->key ? key_find(section->scope, entry->key) : NULL;
    Config *config = builder->config;
    g_autofree char *hint = NULL;

    if (key) {
        set_key(builder, entry, key,
                key->scope == SCOPE_PROFILE ? config->profiles->pdata[section->role] : config);
    } else if (section && entry->key) {
        hint = key_suggest(section->scope, entry->key);
        complain(builder, entry, SEVERITY_WARNING, "unknown key, ignored%s", hint);
    } else if (!section && !entry->key) {
        hint = section_suggest(entry->section);
        complain(builder, entry, SEVERITY_WARNING, "unknown section, ignored%s", hint);
    }
}

static Config *build(const char *path, GPtrArray *entries, GPtrArray *problems)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    Builder builder = { config_new(path, entries), problems, seen };

    for (unsigned i = 0; i < entries->len; i++)
        apply_entry(&builder, entries->pdata[i]);
    return builder.config;
}

Config *config_parse(const char *path, const char *text, size_t size, GPtrArray *problems)
{
    unsigned errors_before = problems_count(problems, SEVERITY_ERROR);
    g_autoptr(GPtrArray) entries = ini_parse(path, text, size, problems);
    g_autoptr(Config) config = build(path, entries, problems);

    if (problems_count(problems, SEVERITY_ERROR) > errors_before)
        return NULL;
    return g_steal_pointer(&config);
}

GVariant *config_export(const Config *config)
{
    GVariantBuilder list;

    g_variant_builder_init(&list, G_VARIANT_TYPE("a(uayayay)"));
    for (unsigned i = 0; i < config->entries->len; i++) {
        const IniEntry *entry = config->entries->pdata[i];
        const Section *section = section_find(entry->section);
        const Key *key = section && entry->key ? key_find(section->scope, entry->key) : NULL;

        if (!entry->key)
            g_variant_builder_add(&list, "(u^ay^ay^ay)", entry->line, entry->section, "", "");
        else if (key)
            g_variant_builder_add(&list, "(u^ay^ay^ay)", entry->line, entry->section, entry->key,
                                  key->flags & KEY_PRIVATE && *entry->value ? "/withheld"
                                                                            : entry->value);
    }
    return g_variant_new("(^aya(uayayay))", config->path, &list);
}

Config *config_import(GVariant *exported)
{
    g_autoptr(GPtrArray) already_reported = problems_new();
    g_autoptr(GPtrArray) entries = ini_new();
    g_autoptr(GVariantIter) list = NULL;
    const char *path, *section, *key, *value;
    unsigned line;

    g_variant_get(exported, "(^&aya(uayayay))", &path, &list);
    while (g_variant_iter_next(list, "(u^&ay^&ay^&ay)", &line, &section, &key, &value))
        ini_add(entries, line, section, *key ? key : NULL, *key ? value : NULL);
    return build(path, entries, already_reported);
}

const Profile *config_profile(const Config *config, const Terms *terms)
{
    return config->profiles->pdata[terms->role];
}

const Profile *config_identity_profile(const Config *config, const Terms *terms,
                                       const char *server_name)
{
    return config_profile(config, terms);
}

bool config_profile_is_possible(const Config *config, const Terms *terms, const Profile *profile)
{
    return profile == config->profiles->pdata[terms->role];
}
