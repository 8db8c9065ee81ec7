// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Distinguished names in the form of RFC 4514, taken apart into attributes. Each comes out as
 * "type=value", with its escapes undone and its ASCII letters in lower case.
 */
#pragma once

#include "base/cause.h"

/* The attributes of a rule. What could be read in two ways is an error. */
MUST_CHECK char **dn_parse_rule(const char *text, GError **error);

/* The attributes that rules can name, of a name as name_text() writes it. NULL if one is not text.
 */
char **dn_parse_name(const char *text);
