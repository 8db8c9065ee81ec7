// SPDX-License-Identifier: GPL-2.0-or-later
/* What a reload takes, of a configuration and the tag files that its rules name. */
#include "../site.h"

#define CONFIG                                                                                     \
    "[authenticate]\ntags_directory = .\n"                                                         \
    "[authenticate.client]\nx509.truststore = ca\n[authenticate.server]\nx509.truststore = ca\n"
#define RULE "allow.tag = t\n"
#define TAGS                                                                                       \
    "tags:\n  t:\n    filter:\n    - a\n    - not b\n"                                             \
    "filters:\n  b:\n    type: x509.derived.selfSigned\n"                                          \
    "  a:\n    type: x509.tbs.subject\n    pattern: CN=*,O=Site\n"

static Snapshot *load(const Snapshot *previous, LoadReason reason)
{
    g_autoptr(GPtrArray) problems = problems_new();

    return snapshot_load("config", previous, reason, problems);
}

static bool is_taken(const Snapshot *previous, LoadReason reason)
{
    g_autoptr(Snapshot) next = load(previous, reason);

    g_assert_true(!next->config_is_stale || next->tags == previous->tags);
    return !next->config_is_stale;
}

static void test_no_first_part_of_a_tag_file_is_taken(void)
{
    g_autoptr(Snapshot) good = NULL;

    site_write("config", CONFIG RULE);
    site_write("t.yaml", TAGS);
    good = load(NULL, LOAD_REQUESTED);
    for (size_t size = 0; size < strlen(TAGS); size++) {
        g_autofree char *part = g_strndup(TAGS, size);

        site_write("t.yaml", part);
        g_assert_false(is_taken(good, LOAD_AUTOMATIC));
    }
    g_assert_true(is_taken(good, LOAD_REQUESTED));
    site_write("t.yaml", TAGS "  c:\n    type: x509.derived.selfSigned\n");
    g_assert_true(is_taken(good, LOAD_AUTOMATIC));
}

static void test_broken_tag_file_matters_only_to_rules(void)
{
    g_autoptr(Snapshot) without_rule = NULL;

    site_write("config", CONFIG);
    site_write("t.yaml", TAGS);
    site_write("t.yaml.orig", "[");
    site_write("u.yml", "[");
    without_rule = load(NULL, LOAD_REQUESTED);
    g_assert_cmpuint(problems_count(without_rule->problems, SEVERITY_ERROR), ==, 1);
    g_assert_true(tags_contain(without_rule->tags, "t"));

    site_write("config", CONFIG RULE);
    g_assert_null(load(NULL, LOAD_REQUESTED));
    g_assert_false(is_taken(without_rule, LOAD_REQUESTED));
    SUCCEEDS(g_remove("u.yml"));
    g_assert_true(is_taken(without_rule, LOAD_AUTOMATIC));
}

int main(int argc, char **argv)
{
    int status;

    g_test_init(&argc, &argv, NULL);
    site_enter();
    site_save("ca", site_issue((Wish){ "CN=CA", .ca = true }), NULL);
    g_test_add_func("/reload/no-first-part-of-a-tag-file",
                    test_no_first_part_of_a_tag_file_is_taken);
    g_test_add_func("/reload/broken-tag-file", test_broken_tag_file_matters_only_to_rules);
    status = g_test_run();
    site_leave();
    return status;
}
