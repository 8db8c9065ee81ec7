// SPDX-License-Identifier: GPL-2.0-or-later
/* The index of rules against plain definitions of what a rule means, on seeded random cases. */
#include "config/rules.h"

#include <string.h>

#define SEED 9289
#define ROUNDS 300
#define RULES_PER_ROUND 4
#define VALUES_PER_ROUND 30

typedef struct {
    RuleKind kind;
    char *(*make_rule)(GRand *random);
    char *(*make_value)(GRand *random);
    bool (*covers)(const char *rule, const char *value);
    bool (*overlaps)(const char *rule, const char *value);
} Model;

static const char *pick(GRand *random, const char *const *words)
{
    return words[g_rand_int_range(random, 0, (int)g_strv_length((char **)words))];
}

#define PICK(random, ...) pick(random, (const char *const[]){ __VA_ARGS__, NULL })

static char *make_name(GRand *random)
{
    GString *name = g_string_new(PICK(random, "", "", "*."));

    for (int more = g_rand_int_range(random, 0, 3); more > 0; more--)
        g_string_append(name, PICK(random, "a.", "A.", "b.", "ab."));
    g_string_append(name, PICK(random, "a", "B", "b.", "ab"));
    return g_string_free(name, false);
}

static char *plain_name(const char *name)
{
    return g_ascii_strdown(name, (gssize)strlen(name) - g_str_has_suffix(name, "."));
}

static bool name_covers(const char *rule, const char *value)
{
    g_autofree char *pattern = plain_name(rule);
    g_autofree char *name = plain_name(value);

    return *pattern == '*' ? g_str_has_suffix(name, pattern + 1) : g_str_equal(name, pattern);
}

/* A certificate's wildcard stands for any one label. */
static bool name_overlaps(const char *rule, const char *value)
{
    g_autofree char *instance =
        *value == '*' ? g_strdup_printf("%.*s%s", (int)strcspn(rule, "."), rule, value + 1) : NULL;

    return name_covers(rule, instance ? instance : value);
}

static char *format_address(bool ipv4, unsigned top)
{
    return ipv4 ? g_strdup_printf("%u.%u.0.0", top >> 8, top & 0xff) : g_strdup_printf("%x::", top);
}

static char *make_address(GRand *random)
{
    return format_address(g_rand_boolean(random), g_rand_int(random) & 0x81c1);
}

static char *make_range(GRand *random)
{
    int bits = g_rand_int_range(random, 0, 17);
    g_autofree char *network =
        format_address(g_rand_boolean(random), g_rand_int(random) & 0x81c1 & ~(0xffffU >> bits));

    return g_strdup_printf("%s/%d", network, bits);
}

static unsigned top_bits(const char *text)
{
    char *end;
    unsigned first = (unsigned)strtoul(text, &end, strchr(text, ':') ? 16 : 10);

    return *end == '.' ? first << 8 | (unsigned)strtoul(end + 1, NULL, 10) : first;
}

static bool range_covers(const char *rule, const char *value)
{
    long bits = strtol(strchr(rule, '/') + 1, NULL, 10);

    return !strchr(rule, ':') == !strchr(value, ':') &&
           (top_bits(rule) ^ top_bits(value)) >> (16 - bits) == 0;
}

static char *make_uri(GRand *random)
{
    return g_strconcat("spiffe://", PICK(random, "a", "ab"), PICK(random, "", "/a", "/A", "/ab"),
                       PICK(random, "", "/a", "/b"), NULL);
}

static char *make_uri_rule(GRand *random)
{
    g_autofree char *uri = make_uri(random);

    return g_strconcat(uri, PICK(random, "", "/*"), NULL);
}

static bool uri_covers(const char *rule, const char *value)
{
    return g_pattern_match_simple(rule, value);
}

static char *make_subject(GRand *random)
{
    return g_strconcat(PICK(random, "CN=a", "CN=ab", "CN=b", "OU=a"),
                       PICK(random, "", ",O=a", ",O=b"), PICK(random, "", ",OU=a", ",OU=b"), NULL);
}

static char *make_subject_rule(GRand *random)
{
    return g_strconcat(PICK(random, "O=a", "O=*", "OU=b", "CN=a*"),
                       PICK(random, "", ",CN=a", ",CN=*b", ",OU=a"), NULL);
}

static bool subject_covers(const char *rule, const char *value)
{
    g_auto(GStrv) wanted = g_strsplit(rule, ",", 0);
    g_auto(GStrv) given = g_strsplit(value, ",", 0);

    for (char **term = wanted; *term; term++) {
        char **attribute = given;

        while (*attribute && !g_pattern_match_simple(*term, *attribute))
            attribute++;
        if (!*attribute)
            return false;
    }
    return true;
}

static RuleSet *make_set(RuleKind kind, GPtrArray *entries)
{
    RuleSet *set = NULL;

    for (unsigned i = 0; i < entries->len; i++)
        g_assert_true(rules_add(&set, kind, entries->pdata[i], NULL));
    return set;
}

static bool any_rule(const GPtrArray *entries, bool (*test)(const char *, const char *),
                     const char *value)
{
    for (unsigned i = 0; i < entries->len; i++) {
        if (test(((const IniEntry *)entries->pdata[i])->value, value))
            return true;
    }
    return false;
}

/* Returns how many values matched. */
static unsigned play_round(const Model *model, GRand *random)
{
    g_autoptr(GPtrArray) entries = ini_new();
    unsigned matched = 0;
    RuleSet *set;

    for (unsigned i = 0; i < RULES_PER_ROUND; i++) {
        g_autofree char *rule = model->make_rule(random);

        ini_add(entries, "f", i, "section", "key", rule);
    }
    set = make_set(model->kind, entries);
    for (unsigned i = 0; i < VALUES_PER_ROUND; i++) {
        g_autofree char *value = model->make_value(random);
        const Rule *sure = rules_find(set, model->kind, value);
        const Rule *possible = rules_find_possible(set, model->kind, value);

        g_assert_cmpint(sure != NULL, ==, any_rule(entries, model->covers, value));
        g_assert_cmpint(possible != NULL, ==, any_rule(entries, model->overlaps, value));
        g_assert_true(!sure || model->covers(sure->entry->value, value));
        matched += sure != NULL;
    }
    rules_free(set);
    return matched;
}

static void test_model(const void *model)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    const unsigned total = ROUNDS * VALUES_PER_ROUND;
    unsigned matched = 0;

    for (unsigned round = 0; round < ROUNDS; round++)
        matched += play_round(model, random);
    /* Both answers must be common, or the comparison shows little. */
    g_assert_cmpuint(matched, >, total / 20);
    g_assert_cmpuint(matched, <, total - total / 20);
}

static void test_malformed_values_are_denied_and_never_allowed(void)
{
    static const struct {
        RuleKind kind;
        const char *rule, *value;
    } cases[] = {
        { RULE_DNS, "*.a.test", NULL },
        { RULE_DNS, "*.a.test", "x y.a.test" },
        { RULE_DNS, "*.a.test", "x*.a.test" },
        { RULE_DNS, "*.a.test", "x..a.test" },
        { RULE_DNS, "a.test", "" },
        { RULE_URI, "spiffe://a/b/*", "spiffe://a/b/../c" },
        { RULE_SUBJECT, "CN=*", "CN=#0c03610062" },
        { RULE_SUBJECT, "CN=a", "CN=a\\00b" },
        { RULE_PSK, "a*", "a\xff" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GPtrArray) entries = ini_new();
        RuleSet *set;

        ini_add(entries, "f", 1, "section", "key", cases[i].rule);
        set = make_set(cases[i].kind, entries);
        g_assert_null(rules_find(set, cases[i].kind, cases[i].value));
        g_assert_nonnull(rules_find_possible(set, cases[i].kind, cases[i].value));
        g_assert_null(rules_find_possible(set, RULE_TAG, cases[i].value));
        rules_free(set);
    }
}

int main(int argc, char **argv)
{
    static const Model names = { RULE_DNS, make_name, make_name, name_covers, name_overlaps };
    static const Model ranges = { RULE_ADDRESS, make_range, make_address, range_covers,
                                  range_covers };
    static const Model uris = { RULE_URI, make_uri_rule, make_uri, uri_covers, uri_covers };
    static const Model subjects = { RULE_SUBJECT, make_subject_rule, make_subject, subject_covers,
                                    subject_covers };

    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/rules/names", &names, test_model);
    g_test_add_data_func("/rules/ranges", &ranges, test_model);
    g_test_add_data_func("/rules/uris", &uris, test_model);
    g_test_add_data_func("/rules/subjects", &subjects, test_model);
    g_test_add_func("/rules/malformed", test_malformed_values_are_denied_and_never_allowed);
    return g_test_run();
}
