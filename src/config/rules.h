// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A RuleSet holds allow rules, deny rules or pins. All but those with a wildcard in free text are
 * found through a hash table, so the cost of a lookup does not grow with the set.
 */
#pragma once

#include "config/ini.h"
#include "config/rule_syntax.h"

/* This limit is for all sections together. */
#define RULES_MAX 50000
#define RULES_MAX_PATTERNS 1000

/* This is a set of RULE_BIT() values. */
typedef unsigned RuleKinds;
#define RULE_BIT(kind) (1U << (kind))

typedef struct {
    RuleKind kind;
    const IniEntry *entry;
    char **terms; /* These are in canonical form. Only a rule with a name in it has several. */
    /* There is one for each term. It is NULL where the term must match exactly. */
    GPatternSpec **patterns;
} Rule;

typedef struct RuleSet RuleSet;

/* Adds the rule in @entry, which must outlive the set. Makes the set if *@set is NULL. */
MUST_CHECK bool rules_add(RuleSet **set, RuleKind kind, const IniEntry *entry, GError **error);
void rules_free(RuleSet *set);

/* For the functions below, NULL is the empty set. */
unsigned rules_count(const RuleSet *set);
unsigned rules_count_patterns(const RuleSet *set);
bool rules_have_kind(const RuleSet *set, RuleKind kind);
RuleKinds rules_kinds(const RuleSet *set);
const Rule *rules_get(const RuleSet *set, unsigned index);

/*
 * Returns a rule that surely covers @value, which is as a peer gave it, or NULL if that was not
 * text.
 */
const Rule *rules_find(const RuleSet *set, RuleKind kind, const char *value);

/*
 * Returns a rule that might cover @value. A wildcard might be any name, and so might a malformed
 * value.
 */
const Rule *rules_find_possible(const RuleSet *set, RuleKind kind, const char *value);

/* Returns a rule of @was that @now does not have. */
const Rule *rules_find_lost(const RuleSet *was, const RuleSet *now);
