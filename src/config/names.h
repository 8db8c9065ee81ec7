// SPDX-License-Identifier: GPL-2.0-or-later
/* Brings each name, network and digest to the one spelling under which it is indexed. */
#pragma once

#include "base/address.h"
#include "base/cause.h"

#define NETWORK_MAX_BITS 128

/*
 * Returns @text in lower case, with no final dot, or NULL if it is no DNS name. It may start with
 * "*.".
 */
char *name_canonical(const char *text);

/*
 * This does the same for what an administrator wrote, where a last label of digits is a mistyped
 * address.
 */
MUST_CHECK char *name_parse(const char *text, GError **error);

/*
 * Adds to @keys the canonical form of @text, then each "*.suffix" that covers it, the longest
 * first. Returns false, and adds nothing, if it is not a DNS name.
 */
bool name_add_keys(GPtrArray *keys, const char *text);

/* These are the prefix lengths that an index holds. A lookup tries no others. */
typedef struct {
    bool used[NETWORK_MAX_BITS + 1];
} PrefixLengths;

/* Returns the key of an address or a CIDR range. Its length is recorded in @lengths. */
MUST_CHECK char *network_parse(const char *text, PrefixLengths *lengths, GError **error);

/* Adds to @keys those of the ranges that hold @address, the narrowest first. */
void network_add_keys(GPtrArray *keys, const Address *address, const PrefixLengths *lengths);

/*
 * Returns @text with its scheme and host in lower case, or NULL if it is no URI, or has dot
 * segments.
 */
char *uri_canonical(const char *text);

/* Returns a SHA-256 digest in any usual spelling, as lower-case hexadecimal. */
MUST_CHECK char *digest_parse(const char *text, GError **error);

/* Returns whether @text can name a tag or a filter. */
bool name_is_tag(const char *text);

#define URL_MAX_BYTES 1000

/* Fails unless @url is an HTTP or HTTPS URL that may be shown in the log. */
MUST_CHECK bool url_check(const char *url, GError **error);
