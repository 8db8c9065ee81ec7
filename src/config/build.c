// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Applies a file's entries one by one, and words what is wrong with each.
 *
 * What ktls-utils would ignore gets a warning, so that its files keep working. But a mistake in a
 * peer section, a rule or an option is an error: to ignore it could let more peers in.
 */
#include "config/build.h"

#include "base/problems.h"
#include "config/origin.h"
#include "config/suggest.h"

/*
 * This limit is for each severity. Further warnings are dropped, and a further error ends the
 * reading.
 */
#define MAX_COMPLAINTS 200

typedef struct {
    Config *config;
    GPtrArray *problems;

    unsigned complaints[SEVERITY_ERROR + 1];
    unsigned n_rules, n_patterns;
    bool gave_up;

    /* These say where the entries now go. Without a section they are dropped. */
    const IniEntry *heading;
    const Section *section;
    const Section *guessed_section; /* An unknown heading is most likely meant as this. */
    Profile *profile;
    bool heading_is_wrong; /* That heading was wrong, and has been reported as an error. */
} Builder;

static const char *hint_for(const IniEntry *entry)
{
    if (!entry->key)
        return ini_hint(entry->section);
    return ini_hint(*ini_hint(entry->key) ? entry->key : entry->value);
}

G_GNUC_PRINTF(4, 5)
static void complain(Builder *builder, const IniEntry *entry, Severity severity, const char *format,
                     ...)
{
    g_autofree char *text = NULL;
    va_list args;

    if (builder->complaints[severity]++ >= MAX_COMPLAINTS) {
        builder->gave_up |= severity == SEVERITY_ERROR;
        return;
    }
    va_start(args, format);
    text = g_strdup_vprintf(format, args);
    va_end(args);
    problems_add(builder->problems,
                 severity == SEVERITY_ERROR ? PROBLEM_CONFIG_INVALID : PROBLEM_CONFIG_DOUBTFUL,
                 "%s:%u: [%.200s]%s%.80s: %s%s", entry->path, entry->line, entry->section,
                 entry->key ? " " : "", entry->key ? entry->key : "", text, hint_for(entry));
}

static void give_up(Builder *builder, const IniEntry *entry, unsigned limit, const char *what)
{
    complain(builder, entry, SEVERITY_ERROR, "over the limit of %u %s", limit, what);
    builder->gave_up = true;
}

static void set_defaults(void *object, bool is_profile)
{
    for (const Key *key = config_keys; key->name; key++) {
        if (key->default_value && (key->scope == SCOPE_PROFILE) == is_profile &&
            !key->parse(key->default_value, (char *)object + key->offset, NULL))
            g_error("the default of %s does not parse", key->name);
    }
}

static Profile *add_profile(Config *config, const char *section, Role role)
{
    unsigned index = config->profiles->len;
    Profile *profile =
        profile_new(section, role, index < N_ROLES ? NULL : config->profiles->pdata[role]);

    profile->index = index;
    set_defaults(profile, true);
    g_ptr_array_add(config->profiles, profile);
    g_hash_table_insert(config->by_section, profile->section, profile);
    return profile;
}

/* A heading that is repeated continues its section. */
static void open_peer_section(Builder *builder, char **words)
{
    Config *config = builder->config;
    g_autofree char *selectors = g_strjoinv(" ", words + 1);
    g_autofree char *spelt = g_strconcat(builder->section->name, " ", selectors, NULL);
    g_autofree char *name = g_ascii_strdown(spelt, -1);
    g_autoptr(GError) error = NULL;

    builder->profile = g_hash_table_lookup(config->by_section, name);
    if (builder->profile)
        return;
    if (config->profiles->len == N_ROLES + PEERS_MAX_SECTIONS)
        give_up(builder, builder->heading, PEERS_MAX_SECTIONS, "peer sections");
    builder->profile = add_profile(config, name, builder->section->role);
    if (!peers_add(config->peers, builder->profile, words + 1, &error))
        complain(builder, builder->heading, SEVERITY_ERROR, "%s", error->message);
}

static void report_unknown_section(Builder *builder)
{
    const IniEntry *heading = builder->heading;
    g_autofree char *hint = section_suggest(heading->section);
    bool strict = section_looks_like_peers(heading->section);

    builder->heading_is_wrong = strict;
    complain(builder, heading, strict ? SEVERITY_ERROR : SEVERITY_WARNING, "unknown section%s%s",
             strict ? "" : ", ignored", hint);
}

static void open_section(Builder *builder, const IniEntry *heading)
{
    g_auto(GStrv) words = ini_words(heading->section);
    const Section *section = section_find(words);

    builder->heading = heading;
    builder->section = section;
    builder->guessed_section = section ? NULL : section_guess(heading->section);
    builder->profile = NULL;
    builder->heading_is_wrong = false;
    if (!section)
        report_unknown_section(builder);
    else if (words[1])
        open_peer_section(builder, words);
    else if (section->scope == SCOPE_PROFILE)
        builder->profile = builder->config->profiles->pdata[section->role];
    if (builder->profile && !builder->profile->heading)
        builder->profile->heading = heading;
}

static bool in_peer_section(const Builder *builder)
{
    return builder->profile && builder->profile->parent;
}

static void add_rule(Builder *builder, const IniEntry *entry, RuleSet **set)
{
    unsigned patterns_before = rules_count_patterns(*set);
    g_autoptr(GError) error = NULL;

    if (!rules_add(set, rule_kind_of_key(entry->key), entry, &error))
        complain(builder, entry, SEVERITY_ERROR, "%s", error->message);
    builder->n_patterns += rules_count_patterns(*set) - patterns_before;
    if (++builder->n_rules > RULES_MAX)
        give_up(builder, entry, RULES_MAX, "rules; a CRL holds more");
    if (builder->n_patterns > RULES_MAX_PATTERNS)
        give_up(builder, entry, RULES_MAX_PATTERNS,
                "subject, issuer, serial, psk and nqn rules with wildcards");
}

static void set_key(Builder *builder, const IniEntry *entry, const Key *key, void *field)
{
    GHashTable *settings =
        builder->profile ? builder->profile->settings : builder->config->settings;
    const IniEntry *earlier = g_hash_table_lookup(settings, key);
    bool strict = key_is_strict(key) || in_peer_section(builder);
    g_autofree char *plain = ini_plain_value(entry->value);
    g_autoptr(GError) error = NULL;

    /* A later file is there to override, but within one file it is most likely a mistake. */
    if (earlier && !(key->flags & KEY_REPEATED) && g_str_equal(earlier->path, entry->path) &&
        !g_str_equal(earlier->value, entry->value))
        complain(builder, entry, strict ? SEVERITY_ERROR : SEVERITY_WARNING,
                 "%s line %u; remove one of the two", strict ? "contradicts" : "overrides",
                 earlier->line);
    if (*plain || !earlier || !(key->flags & KEY_REPEATED))
        g_hash_table_insert(settings, (void *)key, (void *)entry);

    if (*plain && key->flags & KEY_REPEATED)
        g_ptr_array_add(builder->profile->repeated, (void *)entry);
    if (strict && !*plain)
        complain(builder, entry, SEVERITY_ERROR, "has no value; give one, or remove the line");
    else if (!key->parse(entry->value, field, &error))
        complain(builder, entry, key->flags & KEY_LENIENT ? SEVERITY_WARNING : SEVERITY_ERROR, "%s",
                 error->message);
    else if (!*plain && !key->default_value)
        complain(builder, entry, SEVERITY_WARNING, "has no value, so it counts as not set");
}

/* Returns why @key cannot be in the section of @profile, or NULL. */
static const char *misplaced(const Key *key, const Profile *profile)
{
    if (profile->by_sni && !(key->flags & KEY_IDENTITY))
        return "a client chooses its SNI, so such a section takes only certificates and keys";
    if (key->flags & KEY_CLIENT && profile->role != ROLE_CLIENT)
        return "belongs in a section of authenticate.client";
    if (key->flags & KEY_SERVER && profile->role != ROLE_SERVER)
        return "belongs in a section of authenticate.server";
    return NULL;
}

/*
 * To ignore a trust store or a CRL would let more peers in, so a role notes a line that seems to
 * name one. The key may be misspelt, or the heading may be, or the line may be in [authenticate].
 * Returns whether @entry is such a line.
 */
static bool look_for_misspelling(Builder *builder, const IniEntry *entry)
{
    const Section *section = builder->section ? builder->section : builder->guessed_section;
    g_autofree char *value = ini_plain_value(entry->value);
    StoreKey meant;

    if (!*value || !section ||
        (section->scope != SCOPE_PROFILE && section->scope != SCOPE_AUTHENTICATE))
        return false;
    meant = key_guess_store(entry->key);
    for (Role role = 0; meant != STORE_KEY_NONE && role < N_ROLES; role++) {
        Profile *profile = builder->config->profiles->pdata[role];

        if (section->scope == SCOPE_PROFILE && section->role != role)
            continue;
        if (meant == STORE_KEY_CRL)
            profile->misspelt_crl = entry;
        else
            profile->misspelt_truststore = entry;
    }
    return meant != STORE_KEY_NONE;
}

/* In [debug], only a rule or an option that is spelt right is too much of a risk to ignore. */
static bool is_strict_here(const Builder *builder, const char *name)
{
    const Key *key;

    if (!builder->section || builder->section->scope != SCOPE_DEBUG)
        return in_peer_section(builder) || key_looks_strict(name);
    key = key_find(SCOPE_PROFILE, name);
    return key && key_is_strict(key);
}

static void report_unknown_key(Builder *builder, const IniEntry *entry)
{
    bool strict = is_strict_here(builder, entry->key);
    bool is_ignored = !strict && !look_for_misspelling(builder, entry);
    Severity severity = strict ? SEVERITY_ERROR : SEVERITY_WARNING;
    g_autofree char *hint = NULL;

    if (!strict && builder->complaints[severity] >= MAX_COMPLAINTS)
        return; /* Nobody would see a hint, so none is searched for. */
    if (builder->section) {
        hint = key_suggest(builder->section->scope, entry->key);
        complain(builder, entry, severity, "unknown key%s%s", is_ignored ? ", ignored" : "", hint);
    } else if (strict && !builder->heading_is_wrong) {
        complain(builder, entry, SEVERITY_ERROR,
                 "would be ignored with its section; fix the heading on line %u",
                 builder->heading->line);
        builder->heading_is_wrong = true;
    }
}

static void apply_key(Builder *builder, const IniEntry *entry)
{
    const Key *key = builder->section ? key_find(builder->section->scope, entry->key) : NULL;
    char *object = builder->profile ? (char *)builder->profile : (char *)builder->config;
    const char *wrong = key && builder->profile ? misplaced(key, builder->profile) : NULL;

    if (!key)
        report_unknown_key(builder, entry);
    else if (wrong)
        complain(builder, entry, SEVERITY_ERROR, "%s", wrong);
    else if (key->flags & KEY_RULE)
        add_rule(builder, entry, (RuleSet **)(object + key->offset));
    else
        set_key(builder, entry, key, object + key->offset);
}

/* Certificates and keys go together, or the role's post-quantum one would win over a peer's own. */
static void inherit(Builder *builder, Profile *profile)
{
    const IniEntry *own_identity = origin_own_identity(profile);

    if (!profile->truststore)
        profile->misspelt_truststore = profile->parent->misspelt_truststore;
    if (!profile->crls)
        profile->misspelt_crl = profile->parent->misspelt_crl;
    for (int kind = 0; own_identity && kind < N_IDENTITIES; kind++) {
        if (!profile->certificate[kind] != !profile->private_key[kind])
            complain(builder, own_identity, SEVERITY_ERROR,
                     "a peer section needs both the certificate and its private_key");
    }
    for (const Key *key = config_keys; key->name; key++) {
        const IniEntry *entry = origin_entry(profile, key);

        if (!entry || g_hash_table_contains(profile->settings, key))
            continue;
        /* A bad value has been reported for the role. */
        if (key->flags & KEY_REPEATED)
            G_STRUCT_MEMBER(char **, profile, key->offset) =
                g_strdupv(G_STRUCT_MEMBER(char **, profile->parent, key->offset));
        else
            key->parse(entry->value, (char *)profile + key->offset, NULL);
    }
}

/*
 * A line that is spelt right settles which store is meant. But a second CRL would add to a first.
 */
static void settle_misspellings(Profile *profile)
{
    if (profile->truststore)
        profile->misspelt_truststore = NULL;
    if (profile->misspelt_crl && profile->crls) {
        g_autofree char *path = ini_plain_value(profile->misspelt_crl->value);

        if (g_strv_contains((const char *const *)profile->crls, path))
            profile->misspelt_crl = NULL;
    }
}

/* Without a key exchange, whoever learns the PSK has all renewed keys too. */
static void settle_psk_exchange(Profile *profile)
{
    const IniEntry *entry = origin_entry(profile, key_find(SCOPE_PROFILE, "tls.psk_only_exchange"));
    g_autofree char *value = ini_plain_value(entry ? entry->value : "auto");

    if (g_ascii_strcasecmp(value, "auto") == 0)
        profile->psk_only_exchange = !profile->max_age_s && !profile->max_bytes;
}

void build_config(Config *config, GPtrArray *problems)
{
    Builder builder = { .config = config, .problems = problems };

    set_defaults(config, false);
    for (const Section *section = config_sections; section->name; section++) {
        if (section->scope == SCOPE_PROFILE)
            add_profile(config, section->name, section->role);
    }
    for (unsigned i = 0; i < config->entries->len && !builder.gave_up; i++) {
        const IniEntry *entry = config->entries->pdata[i];

        if (!entry->key)
            open_section(&builder, entry);
        else if (builder.heading)
            apply_key(&builder, entry);
    }
    for (Role role = 0; role < N_ROLES; role++)
        settle_misspellings(config->profiles->pdata[role]);
    for (unsigned i = N_ROLES; i < config->profiles->len; i++)
        inherit(&builder, config->profiles->pdata[i]);
    for (unsigned i = 0; i < config->profiles->len; i++)
        settle_psk_exchange(config->profiles->pdata[i]);
}
