// SPDX-License-Identifier: GPL-2.0-or-later
/* The judge's verdict on real certificates and PSK identities, under each kind of setting. */
#include "judging.h"

static Issued *ca;

static Peer *peer_of(const Issued *leaf, const Issued *also)
{
    gnutls_datum_t chain[2] = { 0 };
    Peer *peer;

    SUCCEEDS(gnutls_x509_crt_export2(leaf->certificate, GNUTLS_X509_FMT_DER, &chain[0]));
    if (also)
        SUCCEEDS(gnutls_x509_crt_export2(also->certificate, GNUTLS_X509_FMT_DER, &chain[1]));
    peer = peer_parse(chain, also ? 2 : 1, NULL);
    g_assert_nonnull(peer);
    datum_clear(&chain[0]);
    datum_clear(&chain[1]);
    return peer;
}

static void expect(const char *text, const Issued *leaf, const Issued *also, const char *expected)
{
    g_autoptr(Peer) peer = leaf ? peer_of(leaf, also) : NULL;

    expect_evidence(text, &(Evidence){ .peer = peer, .alpn = "sunrpc" }, expected);
}

static char *key_rule(const char *name, const Issued *issued)
{
    g_auto(gnutls_pubkey_t) key = NULL;
    g_auto(gnutls_datum_t) der = { 0 };
    g_autofree char *hex = NULL;

    SUCCEEDS(gnutls_pubkey_init(&key));
    SUCCEEDS(gnutls_pubkey_import_x509(key, issued->certificate, 0));
    SUCCEEDS(gnutls_pubkey_export2(key, GNUTLS_X509_FMT_DER, &der));
    hex = g_compute_checksum_for_data(G_CHECKSUM_SHA256, der.data, der.size);
    return g_strconcat(name, " = ", hex, NULL);
}

static void test_no_check_masks_another(void)
{
    Issued *stranger = site_issue((Wish){ "CN=Other CA", .ca = true });
    Issued *old = site_issue((Wish){ "CN=old", ca, .from_day = -9, .until_day = -2 });
    Issued *lost = site_issue((Wish){ "CN=lost", stranger, .from_day = -9, .until_day = -2 });

    site_save_crl("crl", ca, old, DAY);
    expect("", old, NULL, "dates");
    expect("x509.crl = crl", old, NULL, "revocation dates banned");
    expect("deny.subject = CN=old", old, NULL, "dates rules banned");
    site_save_crl("crl", stranger, lost, DAY);
    expect("", lost, NULL, "chain dates");
    expect("x509.crl = crl\ndeny.subject = CN=lost", lost, NULL,
           "chain revocation dates rules banned");
}

static void test_sections_and_rules(void)
{
    Issued *leaf = site_issue((Wish){ "CN=a,O=Site", ca, .dns = "a.test", .ip = "10.1.0.1" });

    expect("allow.dns = b.test\nallow.dns = a.test", leaf, NULL, "");
    expect("allow.dns = a.test\ndeny.subject = o=SITE", leaf, NULL, "rules banned");
    expect("allow.dns = a.test", NULL, NULL, "rules banned");
    expect("allow.address = 10.0.0.0/8", NULL, NULL, "");
    expect("allow.dns = b.test\n[authenticate.server 10.0.0.0/8]", leaf, NULL, "rules banned");
    expect("allow.dns = b.test\n[authenticate.server 10.0.0.0/8]\nallow.dns = a.test", leaf, NULL,
           "");
    expect("allow.dns = a.test\n[authenticate.server 10.0.0.0/8]\nallow.dns = b.test", leaf, NULL,
           "rules banned");
    expect("[authenticate.server 10.0.0.0/8]\ndeny.dns = a.test\n"
           "[authenticate.server 10.1.0.1]\nallow.dns = a.test",
           leaf, NULL, "rules banned");
    expect("[authenticate.server 10.2.0.0/16]\ndeny.dns = a.test", leaf, NULL, "");
    expect("x509.bind_address = yes\nrfc9289.strict = yes", leaf, NULL, "");
    expect("x509.bind_address = yes", site_issue((Wish){ "CN=10.1.0.1", ca, .ip = "10.1.0.2" }),
           NULL, "address");
}

/* Only the facts that some rule asks for are read, so each kind must work on its own. */
static void test_each_kind_alone(void)
{
    Issued *leaf =
        site_issue((Wish){ "CN=a", ca, .dns = "a.test", .uri = "urn:a", .ip = "10.9.0.1" });
    Issued *other =
        site_issue((Wish){ "CN=b", ca, .dns = "b.test", .uri = "urn:b", .ip = "10.9.0.2" });
    g_autofree char *fingerprint = fingerprint_rule("", leaf);
    g_autofree char *key = key_rule(".key", leaf);
    g_autofree char *pin = key_rule("x509.pin", leaf);
    g_autofree char *deny_root_key = key_rule("deny.key", ca);
    const char *rules[] = {
        ".subject = CN=a", ".dns = a.test", ".uri = urn:a", ".ip_san = 10.9.0.1", fingerprint, key,
    };

    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++) {
        g_autofree char *allow = g_strconcat("allow", rules[i], NULL);
        g_autofree char *deny = g_strconcat("deny", rules[i], NULL);
        g_autofree char *outer = g_strconcat(deny, "\n[authenticate.server 10.1.0.1]", NULL);

        expect(allow, leaf, NULL, "");
        expect(allow, other, NULL, "rules banned");
        expect(deny, leaf, NULL, "rules banned");
        expect(deny, other, NULL, "");
        expect(outer, leaf, NULL, "rules banned");
    }
    expect("allow.issuer = CN=CA", leaf, NULL, "");
    expect("deny.issuer = CN=CA", leaf, NULL, "rules banned");
    expect(deny_root_key, leaf, NULL, "rules banned");
    expect(pin, leaf, NULL, "");
    expect(pin, other, NULL, "pin");
}

static void test_psk(void)
{
    const Evidence evidence = { .psk_identity = "NVMe1R01 nqn.host nqn.disk AAAA" };

    expect_evidence("x509.require_certificate = yes\nrfc9289.strict = yes", &evidence, "");
    expect_evidence("allow.nqn = nqn.host", &evidence, "");
    expect_evidence("allow.nqn = nqn.disk", &evidence, "rules banned");
    expect_evidence("allow.dns = a.test", &evidence, "rules banned");
    expect_evidence("allow.psk = *\ndeny.psk = * nqn.disk *", &evidence, "rules banned");
}

static void test_names_are_not_their_display(void)
{
    Issued *comma = site_issue((Wish){ "CN=a\\,OU=Admins", ca, .dns = "*.Lab.test" });
    Issued *bare = site_issue((Wish){ "CN=bad.test,O=Caf\u00e9", .issuer = ca });

    expect("allow.subject = OU=Admins", comma, NULL, "rules banned");
    expect("allow.subject = CN=a\\,OU\\=Admins", comma, NULL, "");
    expect("deny.dns = a.lab.test", comma, NULL, "rules banned");
    expect("deny.dns = a.b.lab.test", comma, NULL, "");
    expect("allow.dns = a.lab.test", comma, NULL, "rules banned");
    expect("rfc9289.strict = yes", comma, NULL, "name");
    expect("deny.dns = bad.test", bare, NULL, "rules banned");
    expect("allow.dns = bad.test", bare, NULL, "rules banned");
    expect("allow.subject = O=Caf\u00e9", bare, NULL, "");
}

/* Replaces bytes of a certificate, which spoils its signature. NULL if it then does not parse. */
static Peer *patched(const Issued *issued, const char *from, const char *to)
{
    g_auto(gnutls_datum_t) der = { 0 };
    void *at;

    SUCCEEDS(gnutls_x509_crt_export2(issued->certificate, GNUTLS_X509_FMT_DER, &der));
    at = memmem(der.data, der.size, from, strlen(from));
    g_assert_nonnull(at);
    memcpy(at, to, strlen(from));
    return peer_parse(&der, 1, NULL);
}

static void test_nul_in_a_name(void)
{
    Issued *leaf = site_issue((Wish){ "CN=goodXcn", ca, .dns = "good.testX.evil.test" });
    g_autoptr(Peer) in_san = patched(leaf, "testX", "test\0");
    g_autoptr(Peer) in_subject = patched(leaf, "goodX", "good\0");

    /* Newer versions of GnuTLS refuse such a certificate outright. */
    if (in_san) {
        expect_evidence("allow.dns = good.test", &(Evidence){ .peer = in_san },
                        "chain rules banned");
        expect_evidence("deny.dns = *.evil.test", &(Evidence){ .peer = in_san },
                        "chain rules banned");
    }
    g_assert_nonnull(in_subject);
    expect_evidence("allow.subject = CN=good", &(Evidence){ .peer = in_subject },
                    "chain rules banned");
    expect_evidence("deny.subject = CN=good", &(Evidence){ .peer = in_subject },
                    "chain rules banned");
}

static void test_only_the_leaf_vouches(void)
{
    Issued *middle = site_issue((Wish){ "CN=Middle", ca, .ca = true });
    Issued *leaf = site_issue((Wish){ "CN=leaf", .issuer = middle });
    Issued *other = site_issue((Wish){ "CN=other", .issuer = ca });
    g_autofree char *allow_middle = fingerprint_rule("allow", middle);
    g_autofree char *deny_middle = fingerprint_rule("deny", middle);
    g_autofree char *deny_root = fingerprint_rule("deny", ca);

    expect(allow_middle, other, middle, "rules banned");
    expect(deny_middle, leaf, middle, "rules banned");
    expect(deny_middle, other, NULL, "");
    expect(deny_root, other, NULL, "rules banned");
    expect("allow.issuer = CN=CA", leaf, middle, "rules banned");
    expect("deny.issuer = CN=CA", leaf, middle, "rules banned");
}

static void test_tags_of_a_real_certificate(void)
{
    Issued *leaf = site_issue((Wish){ "CN=a,OU=Lab,O=Site", .issuer = ca });

    site_write("t.yml", "filters:\n"
                        "  a: {type: x509.cert.signatureAlgorithm, pattern: ECDSA-SHA256}\n"
                        "  b: {type: x509.tbs.version, pattern: 3}\n"
                        "  c: {type: x509.tbs.serialNumber, pattern: '01*'}\n"
                        "  d: {type: x509.tbs.subject, pattern: 'CN=a,OU=Lab,O=Site'}\n"
                        "  e: {type: x509.tbs.issuer, pattern: CN=CA}\n"
                        "  f: {type: x509.tbs.validity.notBefore, pattern: 2020-01-01 00:00:00}\n"
                        "  g: {type: x509.tbs.validity.notAfter, pattern: 2020-01-01 00:00:00}\n"
                        "  h: {type: x509.extension.keyUsage, purpose: [digitalSignature]}\n"
                        "  i: {type: x509.derived.fingerprint, pattern: '*'}\n"
                        "  j: {type: x509.derived.selfSigned}\n"
                        "tags:\n"
                        "  lab: {filter: [a, b, c, d, e, f, not g, h, i, not j]}\n"
                        "  root: {filter: [j]}\n");
    expect("", leaf, NULL, "+lab");
    expect("allow.tag = lab", leaf, NULL, "+lab");
    expect("deny.tag = lab", leaf, NULL, "rules banned +lab");
    expect("allow.tag = lab", ca, NULL, "purpose rules banned +root");
    SUCCEEDS(g_remove("t.yml"));
}

int main(int argc, char **argv)
{
    int status;

    g_test_init(&argc, &argv, NULL);
    site_enter();
    ca = site_issue((Wish){ "CN=CA", .ca = true, .from_day = -99 });
    site_save("ca", ca, NULL);
    g_test_add_func("/judge/no-check-masks-another", test_no_check_masks_another);
    g_test_add_func("/judge/sections-and-rules", test_sections_and_rules);
    g_test_add_func("/judge/each-kind-alone", test_each_kind_alone);
    g_test_add_func("/judge/psk", test_psk);
    g_test_add_func("/judge/names-are-not-their-display", test_names_are_not_their_display);
    g_test_add_func("/judge/nul-in-a-name", test_nul_in_a_name);
    g_test_add_func("/judge/only-the-leaf-vouches", test_only_the_leaf_vouches);
    g_test_add_func("/judge/tags-of-a-real-certificate", test_tags_of_a_real_certificate);
    status = g_test_run();
    site_leave();
    return status;
}
