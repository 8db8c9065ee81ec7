// SPDX-License-Identifier: GPL-2.0-or-later
/* What tlshd --check finds in a configuration and its credentials. */
#include "../fail.h"
#include "../site.h"
#include "check/check.h"

#define HEAD "[authenticate]\ntags_directory = .\n"
#define CLIENT "[authenticate.client]\nx509.truststore = ca\n"
#define IDENTITY "[authenticate.server]\nx509.certificate = own\nx509.private_key = own\n"
#define GOOD HEAD CLIENT IDENTITY "x509.truststore = ca\n"
#define OWN "x509.certificate = own\nx509.private_key = own\n"
#define OTHER "x509.certificate = other\nx509.private_key = other\n"
#define ABOUT_OWN "config: [authenticate.server] x509.certificate own"
#define TAG_SINCE(date)                                                                            \
    "tags: {t: {filter: [f]}}\nfilters: {f: {type: x509.tbs.validity.notBefore, pattern: " date    \
    " 00:00:00}}"

static Issued *ca;

static char *check(const char *text)
{
    g_autoptr(GPtrArray) problems = problems_new();

    site_write("config", text);
    snapshot_unref(check_files("config", problems));
    return site_problems(problems);
}

/* Asserts that there is one finding, and that it matches the glob @pattern. */
static void expect(const char *text, const char *pattern)
{
    g_autofree char *found = check(text);

    assert_line(found, pattern);
    if (strchr(found, '\n') != strrchr(found, '\n'))
        test_fail("more than \"%s\": %s", pattern, found);
}

static Issued *use_identity(Wish wish, const Issued *next)
{
    Issued *issued = site_issue(wish);

    site_save("own", issued, next);
    return issued;
}

static void test_good_and_nearly_good(void)
{
    g_autofree char *found = NULL;

    use_identity((Wish){ "CN=own", .issuer = ca }, NULL);
    found = check(GOOD);
    g_assert_cmpstr(found, ==, "");
    expect(GOOD "x509.certifcate = a", "warning: config:9: *unknown key*mean x509.certificate?");
    expect(HEAD CLIENT IDENTITY, "warning: *[authenticate.server] has no x509.truststore*");
    expect(HEAD "[authenticate.client]\n" OWN IDENTITY "x509.truststore = ca",
           "warning: *client] has no x509.truststore*");
    expect(GOOD "tls.groups = none\ntls.psk_only_exchange = no", "error: *tls.groups leaves none*");
    SUCCEEDS(g_chmod("own", 0644));
    expect(GOOD, "warning: *others can read this key (mode 0644)*");
    SUCCEEDS(g_remove("own"));
}

static void test_every_problem_at_once(void)
{
    g_autofree char *found = NULL;

    site_save("own", site_issue((Wish){ "CN=own", .issuer = ca }), NULL);
    site_write("bad.yaml", "tags: [");
    found = check(GOOD "deny.dns = ?\nx509.crl = gone\nallow.tag = t\n"
                       "[authenticate.client a]\nx509.certificate = own\nx509.private_key = ca\n");
    assert_line(found, "error: config:9: [authenticate.server] deny.dns: *");
    assert_line(found, "error: config: [authenticate.server] x509.crl gone: No such file*");
    assert_line(found, "error: ./bad.yaml:1: *");
    assert_line(found, "error: config:11: [authenticate.server] allow.tag: *fix that file first*");
    assert_line(found, "error: config: [authenticate.client a] x509.certificate own with*key*");
    SUCCEEDS(g_remove("bad.yaml"));
    expect(GOOD "deny.tag = t", "error: *no file in . defines the tag \"t\"");
}

static void test_dates(void)
{
    Issued *other = use_identity((Wish){ "CN=own", ca, .from_day = -300, .until_day = -1 }, NULL);

    expect(GOOD, "error: " ABOUT_OWN "*expired on*renew it");
    use_identity((Wish){ "CN=own", ca, .from_day = -300, .until_day = 20 }, NULL);
    expect(GOOD, "warning: " ABOUT_OWN "*expires soon*");
    use_identity((Wish){ "CN=short-lived", ca, .until_day = 2 }, NULL);
    site_save_crl("crl", ca, other, -DAY);
    expect(GOOD "x509.crl = crl", "error: *x509.crl crl: expired on*");
    site_save_crl("crl", ca, other, DAY / 2);
    expect(GOOD "x509.crl = crl", "warning: *x509.crl crl: expires soon*");
    site_save("old", site_issue((Wish){ "CN=Old", .ca = true, .from_day = -9, .until_day = -1 }),
              NULL);
    expect(GOOD "[authenticate.client a]\nx509.truststore = old", "error: *\"CN=Old\" expired on*");
}

static void test_chains(void)
{
    Issued *middle = site_issue((Wish){ "CN=Middle", ca, .ca = true });
    Issued *renewed = site_issue((Wish){ "CN=Middle", ca, .ca = true });

    use_identity((Wish){ "CN=own", .issuer = middle }, NULL);
    expect(GOOD, "warning: " ABOUT_OWN "*\"CN=Middle\"*add the intermediate*");
    use_identity((Wish){ "CN=own", .issuer = middle }, renewed);
    expect(GOOD, "error: " ABOUT_OWN "*fix its chain");
    use_identity((Wish){ "CN=own", ca, .purpose = GNUTLS_KP_TLS_WWW_CLIENT }, NULL);
    expect(GOOD, "error: " ABOUT_OWN "*neither serverAuth*");
    use_identity((Wish){ "CN=own", .issuer = middle }, middle);
    site_save_crl("crl", ca, middle, 9 * DAY);
    expect(GOOD "x509.crl = crl", "error: " ABOUT_OWN "*\"CN=Middle\" was revoked*");
}

static void test_one_certificate_in_both_roles(void)
{
    site_save("other", site_issue((Wish){ "CN=other", ca, .purpose = GNUTLS_KP_TLS_WWW_CLIENT }),
              NULL);
    use_identity((Wish){ "CN=own", ca, .purpose = GNUTLS_KP_TLS_WWW_SERVER }, NULL);
    expect(GOOD CLIENT OWN, "error: config: [authenticate.client] *clientAuth*");
    expect(GOOD "[authenticate.client a]\n" OWN,
           "error: config: [authenticate.client a] *clientAuth*");
    expect(GOOD CLIENT OTHER "[authenticate.server sni a]\n" OTHER,
           "error: config: [authenticate.server sni a] *serverAuth*");
}

static void test_short_year_in_a_tag_file(void)
{
    g_autofree char *found = NULL;

    use_identity((Wish){ "CN=own", .issuer = ca }, NULL);
    site_write("t.yaml", TAG_SINCE("01-06-26"));
    expect(GOOD "allow.tag = t", "warning: ./t.yaml:2: filter \"f\": *a year before 1000*");
    site_write("t.yaml", TAG_SINCE("2026-06-01"));
    found = check(GOOD "allow.tag = t");
    g_assert_cmpstr(found, ==, "");
    SUCCEEDS(g_remove("t.yaml"));
}

int main(int argc, char **argv)
{
    int status;

    g_test_init(&argc, &argv, NULL);
    site_enter();
    ca = site_issue((Wish){ "CN=CA", .ca = true, .from_day = -400 });
    site_save("ca", ca, NULL);
    g_test_add_func("/check/good-and-nearly-good", test_good_and_nearly_good);
    g_test_add_func("/check/every-problem-at-once", test_every_problem_at_once);
    g_test_add_func("/check/dates", test_dates);
    g_test_add_func("/check/chains", test_chains);
    g_test_add_func("/check/one-certificate-in-both-roles", test_one_certificate_in_both_roles);
    g_test_add_func("/check/short-year-in-a-tag-file", test_short_year_in_a_tag_file);
    status = g_test_run();
    site_leave();
    return status;
}
