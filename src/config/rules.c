// SPDX-License-Identifier: GPL-2.0-or-later
/* Files each rule under one of its terms. A lookup lists the terms that a value satisfies. */
#include "config/rules.h"

#include "config/dn.h"

#include <string.h>

typedef struct {
    const Rule *first;
    /* This maps a term to the rules that are filed under it. It is NULL while it is empty. */
    GHashTable *by_term;
    GPtrArray *patterns; /* These are the rules whose terms all have a wildcard. */
} Index;

struct RuleSet {
    GPtrArray *rules;
    Index kinds[N_RULE_KINDS];
    GHashTable *by_parent; /* This maps "*.example.com" to a DNS rule for a name right below it. */
    PrefixLengths lengths;
    unsigned n_patterns;
};

static void rule_free(void *data)
{
    Rule *rule = data;

    for (size_t i = 0; rule->terms[i]; i++)
        g_clear_pointer(&rule->patterns[i], g_pattern_spec_free);
    g_free(rule->patterns);
    g_strfreev(rule->terms);
    g_free(rule);
}

static RuleSet *rules_new(void)
{
    RuleSet *set = g_new0(RuleSet, 1);

    set->rules = g_ptr_array_new_with_free_func(rule_free);
    set->by_parent = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return set;
}

void rules_free(RuleSet *set)
{
    if (!set)
        return;
    for (RuleKind kind = 0; kind < N_RULE_KINDS; kind++) {
        g_clear_pointer(&set->kinds[kind].by_term, g_hash_table_unref);
        g_clear_pointer(&set->kinds[kind].patterns, g_ptr_array_unref);
    }
    g_hash_table_unref(set->by_parent);
    g_ptr_array_unref(set->rules);
    g_free(set);
}

static bool is_pattern(RuleKind kind, const char *term)
{
    return (kind == RULE_SUBJECT || kind == RULE_ISSUER || kind == RULE_SERIAL ||
            kind == RULE_PSK || kind == RULE_NQN) &&
           strpbrk(term, "*?");
}

/*
 * A rule is filed under its rarest term, so that a thousand subjects of one organisation do not
 * share a list.
 */
static GPtrArray *list_for(Index *index, const Rule *rule)
{
    GPtrArray *shortest = NULL;

    for (char **term = rule->terms; *term; term++) {
        GPtrArray *list = g_hash_table_lookup(index->by_term, *term);

        if (is_pattern(rule->kind, *term))
            continue;
        if (!list) {
            list = g_ptr_array_new();
            g_hash_table_insert(index->by_term, *term, list);
        }
        if (!shortest || list->len < shortest->len)
            shortest = list;
    }
    return shortest ? shortest : index->patterns;
}

static void file_rule(RuleSet *set, Rule *rule)
{
    Index *index = &set->kinds[rule->kind];
    const char *dot = strchr(rule->terms[0], '.');
    bool has_pattern = false;

    if (!index->first)
        *index = (Index){
            rule,
            g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref),
            g_ptr_array_new(),
        };
    g_ptr_array_add(list_for(index, rule), rule);
    if (rule->kind == RULE_DNS && dot)
        g_hash_table_insert(set->by_parent, g_strconcat("*", dot, NULL), rule);
    for (size_t i = 0; rule->terms[i]; i++) {
        if (is_pattern(rule->kind, rule->terms[i])) {
            rule->patterns[i] = g_pattern_spec_new(rule->terms[i]);
            has_pattern = true;
        }
    }
    set->n_patterns += has_pattern;
}

bool rules_add(RuleSet **set, RuleKind kind, const IniEntry *entry, GError **error)
{
    char **terms;
    Rule *rule;

    if (!*set)
        *set = rules_new();
    terms = rule_parse(kind, entry->value, &(*set)->lengths, error);
    if (!terms)
        return false;
    rule = g_new(Rule, 1);
    *rule = (Rule){ kind, entry, terms, g_new0(GPatternSpec *, g_strv_length(terms)) };
    g_ptr_array_add((*set)->rules, rule);
    file_rule(*set, rule);
    return true;
}

unsigned rules_count(const RuleSet *set)
{
    return set ? set->rules->len : 0;
}

unsigned rules_count_patterns(const RuleSet *set)
{
    return set ? set->n_patterns : 0;
}

bool rules_have_kind(const RuleSet *set, RuleKind kind)
{
    return set && set->kinds[kind].first;
}

RuleKinds rules_kinds(const RuleSet *set)
{
    RuleKinds kinds = 0;

    for (RuleKind kind = 0; kind < N_RULE_KINDS; kind++) {
        if (rules_have_kind(set, kind))
            kinds |= RULE_BIT(kind);
    }
    return kinds;
}

const Rule *rules_get(const RuleSet *set, unsigned index)
{
    return set->rules->pdata[index];
}

static bool add_uri_keys(GPtrArray *keys, const char *value)
{
    char *uri = strlen(value) <= RULE_MAX_BYTES ? uri_canonical(value) : NULL;

    if (!uri)
        return false;
    g_ptr_array_add(keys, uri);
    for (const char *slash = strchr(uri, '/'); slash; slash = strchr(slash + 1, '/'))
        g_ptr_array_add(keys, g_strdup_printf("%.*s/*", (int)(slash - uri), uri));
    return true;
}

static bool add_dn_keys(GPtrArray *keys, const char *value)
{
    g_auto(GStrv) attributes = dn_parse_name(value);

    for (char **attribute = attributes; attribute && *attribute; attribute++)
        g_ptr_array_add(keys, g_strdup(*attribute));
    return attributes != NULL;
}

static bool add_serial_keys(GPtrArray *keys, const char *value)
{
    const char *issuer;
    char *serial = rule_serial_term(value, &issuer);

    if (serial)
        g_ptr_array_add(keys, serial);
    return serial && add_dn_keys(keys, issuer);
}

/* Adds the terms that @value satisfies. Returns false if it is malformed. */
static bool add_keys(GPtrArray *keys, const RuleSet *set, RuleKind kind, const char *value)
{
    Address address;

    if (!value || !g_utf8_validate(value, -1, NULL))
        return false;
    switch (kind) {
    case RULE_ADDRESS:
    case RULE_IP_SAN:
        if (!address_parse(&address, value))
            return false;
        network_add_keys(keys, &address, &set->lengths);
        return true;
    case RULE_DNS:
        return name_add_keys(keys, value);
    case RULE_URI:
        return add_uri_keys(keys, value);
    case RULE_SUBJECT:
    case RULE_ISSUER:
        return add_dn_keys(keys, value);
    case RULE_SERIAL:
        return add_serial_keys(keys, value);
    default:
        g_ptr_array_add(keys, g_strdup(value));
        return true;
    }
}

static bool term_is_met(const Rule *rule, size_t term, const GPtrArray *keys)
{
    for (unsigned i = 0; i < keys->len; i++) {
        if (rule->patterns[term] ? g_pattern_match_string(rule->patterns[term], keys->pdata[i])
                                 : g_str_equal(rule->terms[term], keys->pdata[i]))
            return true;
    }
    return false;
}

static const Rule *first_met(const GPtrArray *rules, const GPtrArray *keys)
{
    for (unsigned i = 0; rules && i < rules->len; i++) {
        const Rule *rule = rules->pdata[i];
        size_t term = 0;

        while (rule->terms[term] && term_is_met(rule, term, keys))
            term++;
        if (!rule->terms[term])
            return rule;
    }
    return NULL;
}

/* With @possible, for deny rules, a doubt counts as a match. */
static const Rule *find(const RuleSet *set, RuleKind kind, const char *value, bool possible)
{
    const Index *index = set ? &set->kinds[kind] : NULL;
    g_autoptr(GPtrArray) keys = NULL;
    const Rule *rule = NULL;

    if (!index || !index->first)
        return NULL;
    keys = g_ptr_array_new_with_free_func(g_free);
    if (!add_keys(keys, set, kind, value))
        return possible ? index->first : NULL;
    for (unsigned i = 0; !rule && i < keys->len; i++)
        rule = first_met(g_hash_table_lookup(index->by_term, keys->pdata[i]), keys);
    if (!rule && possible && kind == RULE_DNS)
        rule = g_hash_table_lookup(set->by_parent, keys->pdata[0]);
    return rule ? rule : first_met(index->patterns, keys);
}

const Rule *rules_find(const RuleSet *set, RuleKind kind, const char *value)
{
    return find(set, kind, value, false);
}

const Rule *rules_find_possible(const RuleSet *set, RuleKind kind, const char *value)
{
    return find(set, kind, value, true);
}

/* Returns a text that is equal for rules that differ only in how they were written. */
static char *spell(const Rule *rule)
{
    g_autofree char *terms = g_strjoinv("\n", rule->terms);

    return g_strdup_printf("%d %s", rule->kind, terms);
}

const Rule *rules_find_lost(const RuleSet *was, const RuleSet *now)
{
    g_autoptr(GHashTable) kept = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (unsigned i = 0; i < rules_count(now); i++)
        g_hash_table_add(kept, spell(rules_get(now, i)));
    for (unsigned i = 0; i < rules_count(was); i++) {
        g_autofree char *text = spell(rules_get(was, i));

        if (!g_hash_table_contains(kept, text))
            return rules_get(was, i);
    }
    return NULL;
}
