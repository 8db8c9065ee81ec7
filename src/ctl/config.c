// SPDX-License-Identifier: GPL-2.0-or-later
/* tlshdctl config prints the settings that are in force, and the line that each comes from. */
#include "config/origin.h"
#include "config/parse.h"
#include "creds/config_files.h"
#include "ctl/command.h"
#include "ctl/daemon.h"
#include "ctl/output.h"
#include "ctl/peer_options.h"
#include "ctl/reply.h"
#include "policy/decide.h"

static char *config_path;

static const GOptionEntry options[] = {
    { "config", 'c', 0, G_OPTION_ARG_FILENAME, (void *)&config_path,
      "Read FILE and its drop-in files, and do not ask the daemon", "FILE" },
    { 0 },
};

/* This is NULL for text. */
static JsonBuilder *json;

static void begin_section(const char *name)
{
    if (!json) {
        output_line("%s", "");
        output_line("[%s]", name);
        return;
    }
    json_builder_begin_object(json);
    output_json_text(json, "name", name);
    json_builder_begin_array(json_builder_set_member_name(json, "settings"));
}

static void end_section(void)
{
    if (json)
        json_builder_end_object(json_builder_end_array(json));
}

/* @entry is NULL for a default. A "#" in a rule is part of its value. */
static void print_setting(const Key *key, const IniEntry *entry)
{
    g_autofree char *value = NULL;

    if (!entry && (!key->default_value || !*key->default_value))
        return;
    if (!entry)
        value = g_strdup(key->default_value);
    else
        value = key->flags & KEY_RULE ? g_strdup(entry->value) : ini_plain_value(entry->value);

    if (json) {
        json_builder_begin_object(json);
        output_json_text(json, "key", key->name);
        output_json_text(json, "value", value);
        output_json_text(json, "file", entry ? entry->path : NULL);
        if (entry)
            output_json_number(json, "line", entry->line);
        else
            output_json_text(json, "line", NULL);
        output_json_text(json, "section", entry ? entry->section : NULL);
        json_builder_end_object(json);
    } else {
        g_autofree char *line = g_strconcat(key->name, " = ", value, NULL);

        if (entry)
            output_line("%-50s # %s:%u", line, entry->path, entry->line);
        else
            output_line("%-50s # default", line);
    }
}

static void print_rules(const Key *key, const RuleSet *set)
{
    RuleKind kind = rule_kind_of_key(key->name);

    for (unsigned i = 0; rules_have_kind(set, kind) && i < rules_count(set); i++) {
        if (rules_get(set, i)->kind == kind)
            print_setting(key, rules_get(set, i)->entry);
    }
}

/* The first of @profiles governs, and the deny rules of all of them apply. */
static void print_key(const Key *key, const GPtrArray *profiles)
{
    const Profile *profile = profiles->pdata[0];
    g_autoptr(GPtrArray) entries = NULL;

    if (key->offset == offsetof(Profile, deny)) {
        for (unsigned i = 0; i < profiles->len; i++)
            print_rules(key, ((const Profile *)profiles->pdata[i])->deny);
    } else if (key->offset == offsetof(Profile, allow)) {
        print_rules(key, decide_allowing(profile)->allow);
    } else if (key->offset == offsetof(Profile, pins)) {
        print_rules(key, decide_pins(profile));
    } else {
        entries = origin_entries(profile, key);
        for (unsigned i = 0; i < entries->len; i++)
            print_setting(key, entries->pdata[i]);
        if (entries->len == 0)
            print_setting(key, NULL);
    }
}

static void print_profile(const GPtrArray *profiles)
{
    const Profile *profile = profiles->pdata[0];
    KeyFlags other_role = profile->role == ROLE_CLIENT ? KEY_SERVER : KEY_CLIENT;

    begin_section(profile->section);
    for (const Key *key = config_keys; key->name; key++) {
        if (key->scope == SCOPE_PROFILE && !(key->flags & other_role) &&
            (!profile->by_sni || key->flags & KEY_IDENTITY))
            print_key(key, profiles);
    }
    end_section();
}

static void print_globals(const Config *config)
{
    for (const Section *section = config_sections; section->name; section++) {
        if (section->scope == SCOPE_PROFILE)
            continue;
        begin_section(section->name);
        for (const Key *key = config_keys; key->name; key++) {
            if (key->scope == section->scope)
                print_setting(key, g_hash_table_lookup(config->settings, key));
        }
        end_section();
    }
}

/* @params is NULL for all peers. */
static void print_sections(const Config *config, const HandshakeParams *params)
{
    g_autoptr(GPtrArray) matches = params ? config_matches(config, params) : NULL;

    print_globals(config);
    if (matches)
        print_profile(matches);
    for (unsigned i = 0; !matches && i < config->profiles->len; i++) {
        Profile *profile = config->profiles->pdata[i];
        g_autoptr(GPtrArray) profiles = g_ptr_array_new();

        g_ptr_array_add(profiles, profile);
        if (profile->parent)
            g_ptr_array_add(profiles, (void *)profile->parent);
        print_profile(profiles);
    }
}

/* Returns what config_export_redacted() gives, or NULL. */
static GVariant *read_files(GError **error)
{
    g_autoptr(Snapshot) snapshot = snapshot_new();

    snapshot->problems = problems_new();
    snapshot->config = config_files_read(snapshot, config_path, NULL, LOAD_REQUESTED);
    if (snapshot->config)
        return g_variant_ref_sink(config_export_redacted(snapshot->config, token_redact));
    return config_error_null(error, "%s", problems_first_error(snapshot->problems));
}

/* *@origin is set to "daemon", "daemon-stale" or "files". */
static GVariant *find_settings(const char **origin, GError **error)
{
    g_autoptr(GError) silence = NULL;
    g_autoptr(GVariant) reply = config_path ? NULL : daemon_ask(CONTROL_SETTINGS, NULL, &silence);
    GVariant *settings =
        reply ? g_variant_lookup_value(reply, "settings", G_VARIANT_TYPE(CONFIG_EXPORT_TYPE))
              : NULL;

    if (settings) {
        *origin = reply_flag(reply, "config_is_stale") ? "daemon-stale" : "daemon";
        return settings;
    }
    if (reply)
        return config_error_null(error,
                                 "The running tlshd is of another version; restart it, or use -c");
    if (silence && cause_of(silence) != CAUSE_PEER_CLOSED)
        return config_error_null(error, "%s; use -c to read the files instead", silence->message);
    *origin = "files";
    return read_files(error);
}

static void print_opening(const Config *config, const char *origin)
{
    if (json) {
        json_builder_begin_object(json);
        output_json_text(json, "config", config->path);
        output_json_text(json, "origin", origin);
        json_builder_begin_array(json_builder_set_member_name(json, "sections"));
    } else if (g_str_equal(origin, "files")) {
        output_line("# These settings are in the files. No running tlshd was asked.");
    } else if (g_str_equal(origin, "daemon")) {
        output_line("# These settings are in force in the running tlshd.");
    } else {
        output_line(
            "# These settings are in force, but the files have changed since; see tlshdctl status.");
    }
}

static int run(const Invocation *invocation, GError **error)
{
    g_autoptr(JsonBuilder) builder = invocation->json ? json_builder_new() : NULL;
    g_autoptr(GVariant) settings = NULL;
    g_autoptr(Config) config = NULL;
    const char *origin = NULL;
    HandshakeParams params = { 0 };

    if (peer_options_read(&params, error) != EXIT_SUCCESS)
        return EXIT_USAGE;
    settings = find_settings(&origin, error);
    if (!settings)
        return EXIT_FAILURE;
    config = config_import(settings);

    json = builder;
    print_opening(config, origin);
    print_sections(config, peer_options_are_given() ? &params : NULL);
    if (json)
        output_json(json_builder_end_object(json_builder_end_array(json)));
    return EXIT_SUCCESS;
}

const Command command_config = {
    .name = "config",
    .summary = "Print the settings that are in force, and where each comes from",
    .options = options,
    .shared_options = peer_options,
    .run = run,
};
