// SPDX-License-Identifier: GPL-2.0-or-later
/* What a cache forgets, and when. */
#include "base/cache.h"

static const CacheKey a = { { 1 } }, b = { { 2 } }, c = { { [31] = 1 } };

static void test_validity(void)
{
    Cache *cache = cache_new(8, g_free);

    cache_put(cache, &a, g_strdup("a"), (Validity){ 10, 20 });
    cache_put(cache, &b, g_strdup("b"), (Validity){ 10, 20 });
    g_assert_cmpstr(cache_get(cache, &a, 10), ==, "a");
    g_assert_cmpstr(cache_get(cache, &a, 20), ==, "a");
    g_assert_null(cache_get(cache, &a, 21));
    g_assert_null(cache_get(cache, &b, 9));
    cache_free(cache);
}

static void test_bound(void)
{
    const Validity always = { 0, INT64_MAX };
    Cache *cache = cache_new(2, g_free);

    cache_put(cache, &a, g_strdup("old a"), always);
    cache_put(cache, &a, g_strdup("a"), always);
    cache_put(cache, &b, g_strdup("b"), always);
    g_assert_cmpstr(cache_get(cache, &a, 1), ==, "a");
    cache_put(cache, &c, g_strdup("c"), always);
    g_assert_null(cache_get(cache, &b, 1));
    g_assert_cmpstr(cache_get(cache, &a, 1), ==, "a");
    g_assert_cmpstr(cache_get(cache, &c, 1), ==, "c");
    cache_free(cache);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/cache/validity", test_validity);
    g_test_add_func("/cache/bound", test_bound);
    return g_test_run();
}
