// SPDX-License-Identifier: GPL-2.0-or-later
/* Tag files: each type of filter, the forms of a file, and its mistakes. */
#include "../fail.h"
#include "base/problems.h"
#include "policy/tags.h"

#include <string.h>

#define FILTER "filters: {f: {type: x509.derived.selfSigned}}\n"

static const Facts facts = {
    .has_certificate = true,
    .fields = { [FIELD_SIGNATURE_NAME] = "ECDSA-SHA256",
                [FIELD_SIGNATURE_OID] = "1.2.840.10045.4.3.2",
                [FIELD_VERSION] = "3",
                [FIELD_SERIAL] = "00ab01",
                [FIELD_ISSUER] = "CN=CA,O=Site,C=NL",
                [FIELD_SUBJECT] = "CN=n\u00e9,OU=Lab,O=Site",
                [FIELD_SHA1] = "aa11",
                [FIELD_SHA256] = "bb22" },
    .not_before = 1893456000, /* 2030-01-01 */
    .not_after = 1924992000,  /* 2031-01-01 */
    .usages = USAGE_DIGITAL_SIGNATURE | USAGE_DECIPHER_ONLY,
};

static Tags *load(const char *first, const char *second, GPtrArray *problems)
{
    const char *const texts[] = { first, second };
    GVariantBuilder files;

    g_variant_builder_init(&files, G_VARIANT_TYPE(TAG_FILES_TYPE));
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_variant_builder_add(
            &files, "(^ay@ay)", i ? "b" : "a",
            g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, texts[i], strlen(texts[i]), 1));
    return tags_new(g_variant_builder_end(&files), problems);
}

static void assert_tags(const char *first, const char *second, const char *expected)
{
    g_autoptr(GPtrArray) problems = problems_new();
    g_autoptr(Tags) tags = load(first, second, problems);
    g_auto(GStrv) names = tags_match(tags, &facts);
    g_auto(GStrv) anonymous = tags_match(tags, &(Facts){ 0 });
    g_autofree char *joined = g_strjoinv(",", names);

    if (problems->len || !g_str_equal(joined, expected))
        test_fail("%s gave \"%s\"", first,
                  problems->len ? ((Problem *)problems->pdata[0])->text : joined);
    g_assert_null(anonymous[0]);
}

static void test_each_filter_type(void)
{
    /* The type, what matches, and what does not. */
    static const char *const cases[][3] = {
        { "cert.signatureAlgorithm", "pattern: ECDSA-*", "pattern: RSA-*" },
        { "cert.signatureAlgorithm", "pattern: 1.2.840.10045.4.3.2", "pattern: 1.2.840" },
        { "tbs.version", "pattern: 3", "pattern: 1" },
        { "tbs.serialNumber", "pattern: 00ab01", "pattern: ab" },
        { "tbs.serialNumber", "pattern: 'AB:01'", "pattern: '01'" },
        { "tbs.issuer", "pattern: '*,O=Site,*'", "pattern: '*,O=site,*'" },
        { "tbs.subject", "pattern: 'CN=n?,*'", "pattern: '*,O=Site,*'" },
        { "tbs.validity.notBefore", "pattern: 2030-01-01 00:00:00",
          "pattern: 2030-01-01 00:00:01" },
        { "tbs.validity.notAfter", "pattern: 2031-01-01T00:00:00Z",
          "pattern: 2030-12-31 23:59:59" },
        { "extension.keyUsage", "purpose: [digitalSignature, decipherOnly]",
          "purpose: [digitalSignature, cRLSign]" },
        { "derived.fingerprint", "pattern: aa11", "pattern: aa" },
        { "derived.fingerprint", "pattern: BB*", "pattern: cc*" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = g_strdup_printf(
            "filters:\n  a:\n    type: x509.%s\n    %s\n  b:\n    type: x509.%s\n    %s\n",
            cases[i][0], cases[i][1], cases[i][0], cases[i][2]);

        assert_tags(text,
                    "tags: {z: {filter: [a]}, b: {filter: [b]}, both: {filter: [a, b]},"
                    " inverse: {filter: [a, not b]}}",
                    "inverse,z");
    }
}

static void test_forms_of_a_file(void)
{
    assert_tags("", "# nothing yet\n", "");
    assert_tags("---\nfilters:\ntags:\n", "---\n", "");
    assert_tags("tags: {t: {filter: [not f]}, u: {filter: [f]}}", FILTER, "t");
    assert_tags("\xef\xbb\xbf" FILTER "---\r\ntags:\r\n  t:\r\n    filter:\r\n    - not f\r\n", "",
                "t");
}

static void test_mistakes(void)
{
    static const char *const cases[][2] = {
        { "tags:\n\tt: x", "a:2: not valid YAML" },
        { "\n\nfilter: {}", "a:3: unknown key \"filter\"" },
        { "tags:\n  t:\n    filter:\u00a0[f]", "a:3: the file has a no-break space" },
        { "- a", "expected \"filters:\" or \"tags:\"" },
        { "filters: {g: {type: x509.tbs.subject, pattern: *a}}", "quote a pattern" },
        { "filters: {g: {type: x509.tbs.subject, pattern: \"a\\0\"}}", "NUL" },
        { "filters: {g: {type: x509.tbs.subject, pattern: a, pattern: b}}", "given twice" },
        { "filters: {g: {type: x509.tbs.subject, pattern: [[[a]]]}}", "expected one value" },
        { "filters: {g: {type: x509.tbs.subject}}", "filter \"g\": a filter of type" },
        { "filters: {g: {type: x509.tbs.subject, pattern: '*****************'}}",
          "over the limit" },
        { "filters: {g: {pattern: a}}", "has no type" },
        { "filters: {g: {type: x509.tbs.sub}}", "not a type of filter" },
        { "filters: {g: {type: x509.extension.keyUsage, purpose: []}}", "needs a purpose" },
        { "filters: {g: {type: x509.extension.keyUsage, purpose: [a]}}", "not a key usage" },
        { "filters: {g: {type: x509.tbs.serialNumber, pattern: 0x1}}", "not hexadecimal" },
        { "filters: {g: {type: x509.tbs.validity.notAfter, pattern: 01/02/2030}}", "not a time" },
        { "filters: {g: {type: x509.tbs.validity.notAfter, pattern: 2030-02-30 0:0:0}}", "not a" },
        { FILTER, "b:1: filter \"f\": is defined twice" },
        { "tags: {t: {filter: [f]}, t: {filter: [f]}}", "also defined in a" },
        { "tags: {t: {filter: [not g]}}", "the filter \"g\" is in no file" },
        { "tags: {t: {filter: f}}", "expected a list" },
        { "tags:\n  t:\n", "a:2: tag \"t\": has no list" },
        { "tags: {'a,b': {filter: [f]}}", "a name has" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GPtrArray) problems = problems_new();
        const char *text;

        tags_unref(load(cases[i][0], FILTER, problems));
        text = problems->len == 1 ? ((Problem *)problems->pdata[0])->text : "";
        if (!strstr(text, cases[i][1]))
            test_fail("%s gave \"%s\"", cases[i][0], text);
    }
}

static void test_limit(void)
{
    g_autoptr(GPtrArray) problems = problems_new();
    g_autoptr(GString) text = g_string_new("tags:\n");

    for (unsigned i = 1; i < TAGS_MAX_DEFINITIONS; i++)
        g_string_append_printf(text, "  t%u: {filter: [f]}\n", i);
    assert_tags(FILTER, text->str, "");
    tags_unref(load(FILTER, g_string_append(text, "  t0: {filter: [f]}\n")->str, problems));
    g_assert_cmpuint(problems->len, ==, 1);
    g_assert_nonnull(strstr(((Problem *)problems->pdata[0])->text, "b: over the limit"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/tags/each-filter-type", test_each_filter_type);
    g_test_add_func("/tags/forms-of-a-file", test_forms_of_a_file);
    g_test_add_func("/tags/mistakes", test_mistakes);
    g_test_add_func("/tags/limit", test_limit);
    return g_test_run();
}
