// SPDX-License-Identifier: GPL-2.0-or-later
/* A server's name matches as it does under GnuTLS, and so under ktls-utils, but for the cases
 * named. */
#include "../fail.h"
#include "../site.h"
#include "verify/names.h"

#define RPC_TLS_SERVER "1.3.6.1.5.5.7.3.34"

static unsigned matches;

/* Returns whether we take @name for @issued, and sets *@theirs to whether GnuTLS does. */
static bool is_match(const Issued *issued, const char *name, bool *theirs)
{
    g_auto(gnutls_datum_t) der = { 0 };
    g_auto(gnutls_x509_crt_t) parsed = NULL;
    g_autoptr(Peer) peer = NULL;

    SUCCEEDS(gnutls_x509_crt_export2(issued->certificate, GNUTLS_X509_FMT_DER, &der));
    peer = peer_parse(&der, 1, NULL);
    SUCCEEDS(gnutls_x509_crt_init(&parsed));
    SUCCEEDS(gnutls_x509_crt_import(parsed, &der, GNUTLS_X509_FMT_DER));
    *theirs = gnutls_x509_crt_check_hostname2(parsed, name, 0);
    return names_check_server(peer, &(Path){ .certificates = peer->chain }, name, NULL);
}

static void compare(Wish wish)
{
    static const char *const names[] = {
        "nas",
        "lab.test",
        "nas.lab.test",
        "NAS.Lab.TEST",
        "a.nas.lab.test",
        "nas.lab.test.",
        "nas_1.lab.test",
        "nas.my_lab.test",
        "nas.lab-.test",
        "*.lab.test",
        "café.lab.test",
        "faß.test",
        "xn--caf-dma.lab.test",
        "192.0.2.1",
        "192.0.2.2",
        "2001:db8::1",
    };
    const Issued *issued = site_issue(wish);

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        bool theirs, ours = is_match(issued, names[i], &theirs);

        matches += ours;
        if (ours != theirs)
            test_fail("%s with DNS:%s is %sfor %s", wish.subject, wish.dns ? wish.dns : "",
                      ours ? "" : "not ", names[i]);
    }
}

static void test_same_as_gnutls(void)
{
    static const char *const listed[] = {
        "nas",
        "nas.lab.test",
        "Nas.LAB.test",
        "nas.lab.test.",
        ".lab.test",
        "nas_1.lab.test",
        "*",
        "*.test",
        "*.lab.test",
        "*.lab.test.",
        "*.my_lab.test",
        "*.lab-.test",
        "*.*.test",
        "nas.*.test",
        "n*.lab.test",
        "xn--caf-dma.lab.test",
        "xn--fa-hia.test",
        "fass.test",
        "192.0.2.1",
        "*.0.2.1",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(listed); i++) {
        g_autofree char *subject = g_strconcat("CN=", listed[i], NULL);

        compare((Wish){ "CN=other", .dns = listed[i] });
        compare((Wish){ .subject = subject });
    }
    compare((Wish){ "CN=nas", .dns = "lab.test" });
    compare((Wish){ "CN=nas", .ip = "192.0.2.1" });
    compare((Wish){ "CN=nas", .purpose = GNUTLS_KP_TLS_WWW_SERVER });
    compare((Wish){ .subject = "CN=nas,CN=lab.test" });
    compare((Wish){ .subject = "O=nas" });
    g_assert_cmpuint(matches, >, G_N_ELEMENTS(listed));
}

static void expect_difference(Wish wish, const char *name, bool ours)
{
    bool theirs;

    g_assert_cmpint(is_match(site_issue(wish), name, &theirs), ==, ours);
    g_assert_cmpint(theirs, !=, ours);
}

static void test_intended_differences(void)
{
    /* A wildcard must be a whole label, and stands for one (RFC 9525, section 6.3). */
    expect_difference((Wish){ "CN=other", .dns = "*as.lab.test" }, "nas.lab.test", false);
    expect_difference((Wish){ "CN=other", .dns = "*.lab.test" }, ".lab.test", false);
    /* GnuTLS reads the common name only for serverAuth. Purposes have a check of their own here. */
    expect_difference((Wish){ "CN=nas", .purpose = RPC_TLS_SERVER }, "nas", true);
}

/* GnuTLS does the same since its fix for this, which not every distribution has. */
static void test_uri_rules_out_common_name(void)
{
    bool theirs;

    g_assert_true(is_match(site_issue((Wish){ .subject = "CN=nas" }), "nas", &theirs));
    g_assert_false(is_match(site_issue((Wish){ "CN=nas", .uri = "spiffe://a/b" }), "nas", &theirs));
}

int main(int argc, char **argv)
{
    int status;

    g_test_init(&argc, &argv, NULL);
    site_enter();
    g_test_add_func("/names/same-as-gnutls", test_same_as_gnutls);
    g_test_add_func("/names/intended-differences", test_intended_differences);
    g_test_add_func("/names/uri-rules-out-common-name", test_uri_rules_out_common_name);
    status = g_test_run();
    site_leave();
    return status;
}
