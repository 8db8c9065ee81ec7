// SPDX-License-Identifier: GPL-2.0-or-later
/* A hash table finds an entry, and a queue shows which one was used least recently. */
#include "base/cache.h"

#include <string.h>

typedef struct {
    CacheKey key;
    void *value;
    Validity validity;
    GList link;
} CacheEntry;

struct Cache {
    GHashTable *entries; /* This maps CacheKey to CacheEntry. */
    GQueue by_use;       /* The least recently used entry comes first. */
    unsigned max_entries;
    GDestroyNotify free_value;
};

static unsigned key_hash(const void *key)
{
    unsigned hash;

    memcpy(&hash, key, sizeof(hash));
    return hash;
}

static gboolean key_equal(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(CacheKey)) == 0;
}

Cache *cache_new(unsigned max_entries, GDestroyNotify free_value)
{
    Cache *cache = g_new0(Cache, 1);

    cache->entries = g_hash_table_new(key_hash, key_equal);
    cache->max_entries = max_entries;
    cache->free_value = free_value;
    return cache;
}

static void remove_entry(Cache *cache, CacheEntry *entry)
{
    g_hash_table_remove(cache->entries, &entry->key);
    g_queue_unlink(&cache->by_use, &entry->link);
    if (cache->free_value)
        cache->free_value(entry->value);
    g_free(entry);
}

void cache_free(Cache *cache)
{
    if (!cache)
        return;
    while (cache->by_use.length)
        remove_entry(cache, g_queue_peek_head(&cache->by_use));
    g_hash_table_unref(cache->entries);
    g_free(cache);
}

void cache_drop(Cache *cache, const CacheKey *key)
{
    CacheEntry *entry = g_hash_table_lookup(cache->entries, key);

    if (entry)
        remove_entry(cache, entry);
}

void cache_put(Cache *cache, const CacheKey *key, void *value, Validity validity)
{
    CacheEntry *entry = g_new(CacheEntry, 1);

    cache_drop(cache, key);
    if (cache->by_use.length == cache->max_entries)
        remove_entry(cache, g_queue_peek_head(&cache->by_use));
    *entry = (CacheEntry){ *key, value, validity, { .data = entry } };
    g_hash_table_insert(cache->entries, &entry->key, entry);
    g_queue_push_tail_link(&cache->by_use, &entry->link);
}

void *cache_get(Cache *cache, const CacheKey *key, int64_t now)
{
    CacheEntry *entry = g_hash_table_lookup(cache->entries, key);

    if (!entry)
        return NULL;
    if (!validity_holds(entry->validity, now)) {
        remove_entry(cache, entry);
        return NULL;
    }
    g_queue_unlink(&cache->by_use, &entry->link);
    g_queue_push_tail_link(&cache->by_use, &entry->link);
    return entry->value;
}
