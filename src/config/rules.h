// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A set of allow rules, deny rules or pins. All but those with a wildcard in free text are found
 * through a hash table, so the cost of a lookup does not grow with the set.
 */
#pragma once

#include "config/ini.h"
#include "config/rule_syntax.h"

/* In all sections together. */
#define RULES_MAX 50000
#define RULES_MAX_PATTERNS 1000

/* A set of RULE_BIT()s. */
typedef unsigned RuleKinds;
#define RULE_BIT(kind) (1U << (kind))

typedef struct {
    RuleKind kind;
    const IniEntry *entry;
    char **params;           /* in canonical form; only a rule with a name in it has several */
    GPatternSpec **patterns; /* for each term; NULL where it is matched exactly */
} Rule;

typedef struct RuleSet RuleSet;

/* Adds the rule in @entry, which must outlive the set. Makes the set if *@set is NULL. */
MUST_CHECK bool rules_add(RuleSet **set, RuleKind kind, const IniEntry *entry, GError **error);
void rules_free(RuleSet *set);

/* Below, NULL is the empty set. */
unsigned rules_count(const RuleSet *set);
unsigned rules_count_patterns(const RuleSet *set);
bool rules_have_kind(const RuleSet *set, RuleKind kind);
RuleKinds rules_kinds(const RuleSet *set);
const Rule *rules_get(const RuleSet *set, unsigned index);

/* A rule that surely covers @value, which is as a peer gave it, or NULL if that was not text. */
const Rule *rules_find(const RuleSet *set, RuleKind kind, const char *value);

/* A rule that might cover @value: a wildcard might be any name, and so might what is malformed. */
const Rule *rules_find_possible(const RuleSet *set, RuleKind kind, const char *value);

/* A rule of @was that @now does not have. */
const Rule *rules_find_lost(const RuleSet *was, const RuleSet *now);
