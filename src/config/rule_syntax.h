// SPDX-License-Identifier: GPL-2.0-or-later
/* This file has the kinds of rule, and how the value of each is written. */
#pragma once

#include "config/names.h"

#define RULE_MAX_BYTES 2048

typedef enum {
    RULE_ADDRESS,
    RULE_DNS,
    RULE_IP_SAN,
    RULE_URI,
    RULE_SUBJECT,
    RULE_ISSUER,
    RULE_SERIAL,
    RULE_FINGERPRINT,
    RULE_KEY,
    RULE_PSK,
    RULE_NQN,
    RULE_TAG,
    N_RULE_KINDS
} RuleKind;

/* Returns the kind of rule that a key such as "allow.dns" holds; N_RULE_KINDS if none. */
RuleKind rule_kind_of_key(const char *key);

/*
 * Returns the term for the serial number at the start of @text, or NULL if there is none. *@issuer
 * is set to the name that follows it.
 */
char *rule_serial_term(const char *text, const char **issuer);

/*
 * Returns the canonical terms of a rule's @value. A range's prefix length is recorded in @lengths.
 */
MUST_CHECK char **rule_parse(RuleKind kind, const char *value, PrefixLengths *lengths,
                             GError **error);
