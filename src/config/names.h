// SPDX-License-Identifier: GPL-2.0-or-later
/* Names, networks and digests, each brought to the one spelling under which it is indexed. */
#pragma once

#include "base/address.h"
#include "base/cause.h"

#define NETWORK_MAX_BITS 128

/* @text in lower case, with no final dot; NULL if it is no DNS name. It may start with "*.". */
char *name_canonical(const char *text);

/* The same for what an administrator wrote, where a last label of digits is a mistyped address. */
MUST_CHECK char *name_parse(const char *text, GError **error);

/*
 * Adds to @keys the canonical form of @text, then each "*.suffix" that covers it, the longest
 * first. False, with nothing added, if it is no DNS name.
 */
bool name_add_keys(GPtrArray *keys, const char *text);

/* The prefix lengths that an index holds, so that a lookup tries no others. */
typedef struct {
    bool used[NETWORK_MAX_BITS + 1];
} PrefixLengths;

/* The key of an address or a CIDR range. Its length is recorded in @lengths. */
MUST_CHECK char *network_parse(const char *text, PrefixLengths *lengths, GError **error);

/* Adds to @keys those of the ranges that hold @address, the narrowest first. */
void network_add_keys(GPtrArray *keys, const Address *address, const PrefixLengths *lengths);

/* @text with its scheme and host in lower case; NULL if it is no URI, or has dot segments. */
char *uri_canonical(const char *text);

/* A SHA-256 digest in any usual spelling, as lower-case hexadecimal. */
MUST_CHECK char *digest_parse(const char *text, GError **error);

/* Whether @text can name a tag or a filter. */
bool name_is_tag(const char *text);

#define URL_MAX_BYTES 1000

/* Fails unless @url is an HTTP or HTTPS URL that may be shown in the log. */
MUST_CHECK bool url_check(const char *url, GError **error);
