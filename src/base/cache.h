// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A cache is a bounded map from digests to values that are valid for a time. When it is full, the
 * least recently used value is dropped.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint8_t bytes[32];
} CacheKey;

/* Both times are in seconds since 1970, and both belong to the period. */
typedef struct {
    int64_t from;
    int64_t until;
} Validity;

static inline bool validity_holds(Validity validity, int64_t now)
{
    return now >= validity.from && now <= validity.until;
}

/*
 * Returns the time from which to warn that a certificate will expire. That is 30 days before its
 * end, but no sooner than the last quarter of its life. Otherwise a certificate that lives for
 * hours would always cause a warning.
 */
static inline int64_t validity_notice(Validity validity)
{
    return validity.until - MIN((int64_t)30 * 24 * 60 * 60, (validity.until - validity.from) / 4);
}

typedef struct Cache Cache;

/* @free_value may be NULL. */
Cache *cache_new(unsigned max_entries, GDestroyNotify free_value);
void cache_free(Cache *cache);

/* Takes @value, which is not NULL, in place of any that @key has. */
void cache_put(Cache *cache, const CacheKey *key, void *value, Validity validity);

/* Returns the value, which stays the cache's, or NULL if there is none that holds at @now. */
void *cache_get(Cache *cache, const CacheKey *key, int64_t now);

void cache_drop(Cache *cache, const CacheKey *key);
