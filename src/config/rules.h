// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A set of allow rules, deny rules or pins. All but those with a wildcard in free text are found
 * through a hash table, so the cost of a lookup does not grow with the set.
 */
#pragma once

#include "config/ini.h"
#include "config/names.h"

/* In all sections together. */
#define RULES_MAX 50000
#define RULES_MAX_PATTERNS 1000
#define RULE_MAX_BYTES 2048

typedef enum {
    RULE_ADDRESS,
    RULE_DNS,
    RULE_IP_SAN,
    RULE_URI,
    RULE_SUBJECT,
    RULE_ISSUER,
    RULE_FINGERPRINT,
    RULE_KEY,
    RULE_PSK,
    RULE_NQN,
    RULE_TAG,
    N_RULE_KINDS
} RuleKind;

typedef struct {
    RuleKind kind;
    const IniEntry *entry;
    char **terms;            /* in canonical form; only a subject or an issuer has more than one */
    GPatternSpec **patterns; /* for each term; NULL where it is matched exactly */
} Rule;

typedef struct RuleSet RuleSet;

/* Adds the rule in @entry, which must outlive the set. Makes the set if *@set is NULL. */
MUST_CHECK bool rules_add(RuleSet **set, RuleKind kind, const IniEntry *entry, GError **error);
void rules_free(RuleSet *set);

/* Below, NULL is the empty set. */
unsigned rules_count(const RuleSet *set);
unsigned rules_count_patterns(const RuleSet *set);
const Rule *rules_get(const RuleSet *set, unsigned index);

/* A rule that surely covers @value, which is as a peer gave it. NULL is a value that is not text.
 */
const Rule *rules_find(const RuleSet *set, RuleKind kind, const char *value);

/* A rule that might cover @value: a wildcard might be any name, and so might what is malformed. */
const Rule *rules_find_possible(const RuleSet *set, RuleKind kind, const char *value);

/* A rule of @was that @now does not have. */
const Rule *rules_find_lost(const RuleSet *was, const RuleSet *now);

/* The kind of rule that a key such as "allow.dns" holds; N_RULE_KINDS if none. */
RuleKind rule_kind_of_key(const char *key);

/* The canonical terms of a rule's value, as written in the file. */
MUST_CHECK char **rule_parse(RuleKind kind, const char *value, PrefixLengths *lengths,
                             GError **error);
