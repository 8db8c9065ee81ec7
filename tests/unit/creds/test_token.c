// SPDX-License-Identifier: GPL-2.0-or-later
/* PKCS #11 URLs and PIN files, and that no PIN gets into a message or to a worker. */
#include "creds/snapshot.h"

#include <glib/gstdio.h>
#include <string.h>

#define PIN "s3cr3t"

static char *write_file(const char *content, size_t size)
{
    char *path = NULL;

    g_close(g_file_open_tmp(NULL, &path, NULL), NULL);
    g_assert_true(g_file_set_contents(path, content, (gssize)size, NULL));
    return path;
}

static bool add_key(TokenSpec *spec, const char *url, GError **error)
{
    g_autoptr(Stamps) stamps = stamps_new();

    return token_spec_add(spec, url, true, stamps, error);
}

static void test_url(void)
{
    TokenSpec spec = { 0 };

    g_assert_true(add_key(
        &spec, "pkcs11:token=My Token;object=pinned;type=cert?pin-value=a%26b&module-path=/m.so",
        NULL));
    g_assert_cmpstr(spec.key, ==, "pkcs11:token=My%20Token;object=pinned;type=private");
    g_assert_cmpstr(spec.token, ==, "pkcs11:token=My%20Token");
    g_assert_cmpstr(spec.pin, ==, "a&b");
    g_assert_cmpstr(spec.module, ==, "/m.so");
}

static void test_bad_urls(void)
{
    static const char *const cases[][2] = {
        { "pkcs11:object=k", "needs token=" },
        { "pkcs11:tokn=a", "unknown attribute" },
        { "pkcs11:token=%zz", "not a PKCS #11 URL" },
        { "pkcs:token=a?pin-value=1", "not a PKCS #11 URL" },
        { "pkcs11:token=a?pin-source=pin.txt", "full path" },
        { "pkcs11:token=a?pin-source=/nonexistent", "/nonexistent: No such file" },
        { "pkcs11:token=a?pin-source=/a&pin-value=1", "not both" },
        { "pkcs11:token=a?module-path=m.so", "full path" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        TokenSpec spec = { 0 };

        g_assert_false(add_key(&spec, cases[i][0], &error));
        g_assert_nonnull(strstr(error->message, cases[i][1]));
    }
}

static void test_pin_files(void)
{
    /* clang-format off */
#define CASE(content, pin) { content, sizeof(content) - 1, pin }
    static const struct { const char *content; size_t size; const char *pin; } cases[] = {
        CASE("12 4", "12 4"), CASE("1234\n\n", "1234"), CASE("\xef\xbb\xbf" "1234\r\n", "1234"),
        CASE("", NULL), CASE("\n1234", NULL), CASE("1234\n5678\n", NULL), CASE("1\0002\000", NULL),
    };
    /* clang-format on */

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *path = write_file(cases[i].content, cases[i].size);
        g_autofree char *url = g_strconcat("pkcs11:token=a?pin-source=file://", path, NULL);
        TokenSpec spec = { 0 };

        g_assert_cmpstr(add_key(&spec, url, NULL) ? spec.pin : NULL, ==, cases[i].pin);
        g_unlink(path);
    }
}

static void test_redaction_keeps_urls_apart(void)
{
    static const char plain[] = "pkcs11:token=spin;object=pinned?pin-source=/etc/pin";
    g_autofree char *one = token_redact("pkcs11:token=a?pin-value=1");
    g_autofree char *again = token_redact("pkcs11:token=a?pin-value=1");
    g_autofree char *two = token_redact("pkcs11:token=a?pin-value=2");
    g_autofree char *shown = token_redact(plain);

    g_assert_cmpstr(one, ==, again);
    g_assert_cmpstr(one, !=, two);
    g_assert_cmpstr(shown, ==, plain);
}

static void assert_pin_is_withheld(const char *key, const char *url)
{
    g_autofree char *text = g_strdup_printf(
        "[authenticate.server]\nx509.truststore=/none\nx509.certificate=pkcs11:token=a\n"
        "x509.private_key=pkcs11:token=a\n%s=%s\n",
        key, url);
    g_autofree char *path = write_file(text, strlen(text));
    g_autoptr(GPtrArray) problems = problems_new();
    g_autoptr(Snapshot) snapshot = snapshot_load(path, NULL, LOAD_REQUESTED, problems);
    g_autoptr(GBytes) exported = snapshot ? snapshot_export(snapshot) : g_bytes_new("", 1);

    for (unsigned i = 0; i < problems->len; i++)
        g_assert_null(strstr(((const Problem *)problems->pdata[i])->text, PIN));
    for (unsigned i = 0; snapshot && i < snapshot->credentials->len; i++)
        g_assert_null(strstr(((const Credential *)snapshot->credentials->pdata[i])->source, PIN));
    g_assert_null(
        memmem(g_bytes_get_data(exported, NULL), g_bytes_get_size(exported), PIN, strlen(PIN)));
    g_unlink(path);
}

static void test_no_pin_gets_out(void)
{
    static const char *const keys[] = {
        "x509.certificate", "x509.private_key", "x509.pq.certificate",
        "x509.truststore",  "x509.crl",         "x509.privatekey"
    };
    static const char *const urls[] = {
        "pkcs11:token=a?pin-value=" PIN,    "pkcs11:token=a;pin-value=" PIN ";object=k",
        "PKCS11:token=a?PIN-VALUE=" PIN,    "pkcs11:token=a?pin=" PIN,
        "pkcs11:token=a?pin-value=1&" PIN,  "pkcs11:token=a?pin-source=" PIN,
        "pkcs:token=a?pin-value=" PIN,      "pkcs11:token=a pin-value=" PIN,
        "pkcs11:token=a;object=k&pin=" PIN, "pkcs11:token=a;object=k,pin-value=" PIN,
    };

    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        for (size_t j = 0; j < G_N_ELEMENTS(urls); j++)
            assert_pin_is_withheld(keys[i], urls[j]);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/token/url", test_url);
    g_test_add_func("/token/bad-urls", test_bad_urls);
    g_test_add_func("/token/pin-files", test_pin_files);
    g_test_add_func("/token/redaction-keeps-urls-apart", test_redaction_keeps_urls_apart);
    g_test_add_func("/token/no-pin-gets-out", test_no_pin_gets_out);
    return g_test_run();
}
