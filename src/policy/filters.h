// SPDX-License-Identifier: GPL-2.0-or-later
/* One test of a certificate, as a tag file defines it. */
#pragma once

#include "policy/facts.h"

#define FILTER_MAX_WILDCARDS 16

typedef struct FilterType FilterType;

typedef struct {
    const FilterType *type;
    GPatternSpec *pattern;
    int64_t time;
    unsigned usages;
} Filter;

/* @pattern and @purposes are NULL where the file gives none. */
MUST_CHECK Filter *filter_new(const char *type, const char *pattern, char **purposes,
                              GError **error);
void filter_free(Filter *filter);

bool filter_matches(const Filter *filter, const Facts *facts);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Filter, filter_free)
