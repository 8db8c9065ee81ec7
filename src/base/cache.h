// SPDX-License-Identifier: GPL-2.0-or-later
/* A bounded map from digests to values that hold for a time. The least recently used goes first. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint8_t bytes[32];
} CacheKey;

/* In seconds since 1970, both ends included. */
typedef struct {
    int64_t from;
    int64_t until;
} Validity;

static inline bool validity_holds(Validity validity, int64_t now)
{
    return now >= validity.from && now <= validity.until;
}

/*
 * From when to warn of a certificate's end: in its last 30 days, but not before the last quarter of
 * its life, or one that lives for hours would always be warned of.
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

/* The value, which stays the cache's, or NULL if there is none that holds at @now. */
void *cache_get(Cache *cache, const CacheKey *key, int64_t now);

void cache_drop(Cache *cache, const CacheKey *key);
