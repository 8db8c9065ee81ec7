// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Takes a distinguished name in the form of RFC 4514 apart into its attributes. Each comes out as
 * "type=value", with its escapes undone and its ASCII letters in lower case.
 */
#pragma once

#include "base/cause.h"

/* Returns the attributes of a rule. What could be read in two ways is an error. */
MUST_CHECK char **dn_parse_rule(const char *text, GError **error);

/*
 * Returns the attributes that rules can name, of a name as name_text() writes it. Returns NULL if
 * one is not text.
 */
char **dn_parse_name(const char *text);
