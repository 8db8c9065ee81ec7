// SPDX-License-Identifier: GPL-2.0-or-later
/* Loads all the CRLs that a section names, as an array of Crl with the newest first. */
#pragma once

#include "base/file.h"
#include "creds/anchors.h"
#include "creds/crl.h"

/* This holds a million entries with long serial numbers and reason codes, in PEM. */
#define CRLS_MAX_BYTES (128 * MIB)

/* Indexes the files and directories in @paths. Returns a floating reference. */
MUST_CHECK GVariant *crls_index(char *const *paths, Stamps *stamps, GPtrArray *warnings,
                                GError **error);

GPtrArray *crls_new(GVariant *index);

/*
 * Returns a floating index of @now, and of each list in @before that none of those supersedes, or
 * NULL if there is no such list. Each gets a warning. @anchors may be NULL.
 */
GVariant *crls_keep_newer(const GPtrArray *now, const GPtrArray *before, Anchors *anchors,
                          GPtrArray *warnings);

/* Returns the list that is the first due to be replaced, of those that no other supersedes. */
Crl *crls_first_due(const GPtrArray *crls);

/*
 * Adds to @problems the lists that cannot count, and the CAs that have none. @other_cas are further
 * certificates that may have signed a list.
 */
void crls_check_coverage(const GPtrArray *crls, Anchors *anchors, const GPtrArray *other_cas,
                         GPtrArray *problems);
