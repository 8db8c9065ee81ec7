// SPDX-License-Identifier: GPL-2.0-or-later
/* A Filter is one test of a certificate, as a tag file defines it. */
#pragma once

#include "policy/facts.h"

typedef struct Filter Filter;

/* @pattern and @purposes are NULL where the file gives none. */
MUST_CHECK Filter *filter_new(const char *type, const char *pattern, char **purposes,
                              GError **error);
void filter_free(Filter *filter);

bool filter_matches(const Filter *filter, const Facts *facts);

/* Returns the key usages that it asks for, as Usage bits. */
unsigned filter_usages(const Filter *filter);

/* Returns why it may not mean what its author thinks, or NULL. */
const char *filter_doubt(const Filter *filter);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Filter, filter_free)
