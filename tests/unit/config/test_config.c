// SPDX-License-Identifier: GPL-2.0-or-later
/* The configuration file: its mistakes, its limits, and which section governs a peer. */
#include "../fail.h"
#include "base/problems.h"
#include "config/changes.h"
#include "config/parse.h"

#include <string.h>

#define CLIENT "[authenticate.client]\n"
#define SERVER "[authenticate.server]\n"
#define HEX "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff"

static Config *parse(const char *text)
{
    g_autoptr(GPtrArray) problems = problems_new();
    Config *config = config_parse(&(ConfigFile){ "f", text, strlen(text) }, 1, problems);

    if (!config)
        g_error("%s", ((Problem *)problems->pdata[0])->text);
    return config;
}

/* Asserts that @text has one problem, whose text holds @expected. */
static void assert_problem(const char *text, Severity severity, const char *expected)
{
    g_autoptr(GPtrArray) problems = problems_new();
    g_autoptr(Config) config = config_parse(&(ConfigFile){ "f", text, strlen(text) }, 1, problems);
    const Problem *last = problems->len ? problems->pdata[problems->len - 1] : NULL;

    if (!last || problems_count(problems, severity) != 1 || last->severity != severity ||
        !strstr(last->text, expected) || !config != (severity == SEVERITY_ERROR))
        test_fail("\"%.200s\" gave \"%s\", not \"%s\"", text, last ? last->text : "", expected);
}

static void test_mistakes_are_errors(void)
{
    static const char *const cases[][2] = {
        { "[authenticate.sever 10.0.0.0/8]", "f:1: [authenticate.sever 10.0.0.0/8]: unknown" },
        { "[authenticate.client.nas.example]", "a peer section looks like" },
        { "[authenticate.client:nas]", "a peer section looks like" },
        { "[server 10.0.0.1]\nx509.crl = a", "a peer section looks like" },
        { "[authenticate.sever]\ndeny.dns = a.test", "fix the heading on line 1" },
        { "[authenticate.server a.test]", "knows its clients by address alone" },
        { "[authenticate.server 10.0.0.256]", "is not an address or a range" },
        { "[authenticate.server 10.0.0.0/33]", "is not an address or a range" },
        { "[authenticate.server 10.0.0.1/24]", "write 10.0.0.1 or 10.0.0.0/24" },
        { "[authenticate.server [fd00::1]]", "without brackets" },
        { "[authenticate.client a.test:2049]", "as in \"port 2049\"" },
        { "[authenticate.client port]", "a number from 1 to 65535" },
        { "[authenticate.client prot 2049]", "\"2049\" is not an address" },
        { "[authenticate.client sni a.test]", "right after authenticate.server" },
        { "[authenticate.server sni]", "one or more names" },
        { "[authenticate.client a b]\n[authenticate.client B.]", "names the same peer" },
        { "[authenticate.server sni a]\nx509.truststore = a", "only certificates and keys" },
        { "[authenticate.server sni a]\nallow.dns = a", "only certificates and keys" },
        { "[authenticate.client a]\nx509.truststor = a", "did you mean x509.truststore?" },
        { "[authenticate.client a]\nx509.crl =", "has no value" },
        { "[authenticate.client a]\nx509.truststore = a\nx509.truststore = b",
          "contradicts line 2" },
        { "[authenticate.client a]\nx509.certificate = a", "both the certificate and" },
        { "[authenticate]\ndeny.dns = a", "it belongs in [authenticate.client] or" },
        { SERVER "denny.dns = a", "f:2: [authenticate.server] denny.dns: unknown key; did you" },
        { SERVER "alow = a", "a rule is allow. or deny." },
        { SERVER "deny.ip = 10.0.0.1", "address, dns, ip_san" },
        { SERVER "block.fingerprint = " HEX, "unknown key" },
        { SERVER "require_client_cert = yes", "unknown key" },
        { SERVER "x509.pins = " HEX, "did you mean x509.pin?" },
        { SERVER "\u00a0\u00a0\u00a0x509.pin = " HEX, "no-break space" },
        { SERVER "tls.groups = x25519\u00a0x448", "no-break space" },
        { SERVER "\u00a0\n",
          "f:2: expected key = value, a [section] or a # comment; the line has a no-break space" },
        { SERVER "\u00a0# a note", "no-break space" },
        { "[debug]\u00a0", "no-break space" },
        { SERVER "tls.ciphers = a", "unknown key" },
        { SERVER "x509.name = a", "belongs in a section of authenticate.client" },
        { CLIENT "x509.bind_address = yes", "belongs in a section of authenticate.server" },
        { SERVER "rfc9289.strict = ye", "neither yes nor no" },
        { SERVER "rfc9289.strict = yes\nrfc9289.strict = no", "contradicts" },
        { SERVER "tls.alpn = a b", "one protocol" },
        { SERVER "tls.groups = x25519 -x448", "do not mix" },
        { SERVER "tls.groups = P-256", "the choices are X25519MLKEM768" },
        { SERVER "tls.suites = ,", "leaves none" },
        { SERVER "allow.dns =", "has no value" },
        { SERVER "allow.dns = # later", "has no value" },
        { SERVER "deny.dns = a.test b.test", "repeat the key" },
        { SERVER "deny.dns = a.test,b.test", "is not a DNS name" },
        { SERVER "deny.dns = a*.test", "is not a DNS name" },
        { SERVER "deny.dns = 10.0.0.1", "is not a DNS name" },
        { SERVER "deny.dns = b\u00fccher.test", "xn--" },
        { SERVER "deny.address = fe80::1%eth0", "is not an address" },
        { SERVER "deny.uri = spiffe://a/b*", "is not a URI" },
        { SERVER "deny.uri = spiffe://a,spiffe://b", "it is not clear whether" },
        { SERVER "deny.subject = CN=a # stolen", "whether the # is part" },
        { SERVER "deny.psk = a ; stolen", "whether the ; is part" },
        { SERVER "deny.psk = \u201ca\u201d", "plain quotes" },
        { SERVER "deny.psk = \"a", "plain quotes" },
        { SERVER "deny.psk = a\u00a0b", "U+00A0" },
        { SERVER "deny.psk = NVMeTLSkey-1:01:abc:", "the secret itself" },
        { SERVER "deny.subject = stolen", "is not TYPE=value" },
        { SERVER "deny.subject = O=A, Inc", "is not TYPE=value" },
        { SERVER "deny.subject = /CN=a/O=b", "is not an attribute" },
        { SERVER "deny.subject = CN=a O=b", "commas between attributes" },
        { SERVER "deny.subject = CN=caf\xe9", "not UTF-8" },
        { SERVER "deny.fingerprint = 00112233445566778899aabbccddeeff00112233", "not a SHA-256" },
        { SERVER "deny.nqn = host", "an NQN" },
        { SERVER "deny.tag = a.b", "one tag" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_problem(cases[i][0], SEVERITY_ERROR, cases[i][1]);
}

static void test_classic_mistakes_are_warnings(void)
{
    static const char *const cases[][2] = {
        { "[main]\ndebug = 1\ntlsdebug = 0", "unknown section, ignored" },
        { "[authenticate.sever]\nx509.crl = a", "did you mean [authenticate.server]?" },
        { "[authenticate client]\nx509.crl = a", "did you mean [authenticate.client]?" },
        { SERVER "x509.truststor = a", "did you mean x509.truststore?" },
        { SERVER "certificate = a", "did you mean x509.certificate?" },
        { SERVER "x509.key = a", "unknown key, ignored" },
        { SERVER "x509.privatekey = a", "did you mean x509.private_key?" },
        { SERVER "colour = red", "unknown key, ignored" },
        { SERVER "x509.crl =", "counts as not set" },
        { SERVER "x509.truststore = a\nx509.truststore = b", "overrides line 2" },
        { "[debug]\nloglevel = high", "not a whole number" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_problem(cases[i][0], SEVERITY_WARNING, cases[i][1]);
}

static void test_spellings_of_one_rule(void)
{
    static const char *const cases[][2] = {
        { "dns = a.test", "DNS=\"A.Test.\" # a note" },
        { "address = 10.0.0.1", "address = ::ffff:10.0.0.1/128" },
        { "uri = spiffe://a.test/B", "uri = SPIFFE://A.test/B  # a note" },
        { "subject = CN=a\\, b,EMAIL=\u00e9", "subject = 'cn = A\\2C B, emailAddress = \\C3\\A9'" },
        { "key = " HEX, "key = sha256//ABEiM0RVZneImaq7zN3u/wARIjNEVWZ3iJmqu8zd7v8=" },
        { "fingerprint = " HEX,
          "fingerprint = sha256 Fingerprint=00:11:22:33:44:55:66:77:88:99:AA:BB:CC:DD:EE:FF:"
          "00:11:22:33:44:55:66:77:88:99:AA:BB:CC:DD:EE:FF # stolen" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = g_strdup_printf(
            "\xef\xbb\xbf" CLIENT "deny.%s\n" SERVER "\tdeny.%s \r\n", cases[i][0], cases[i][1]);
        g_autoptr(Config) config = parse(text);
        const Profile *a = config->profiles->pdata[0], *b = config->profiles->pdata[1];

        g_assert_cmpstrv(rules_get(a->deny, 0)->terms, rules_get(b->deny, 0)->terms);
    }
}

static HandshakeParams params_for(Role role, const char *name, const char *address, uint16_t port)
{
    HandshakeParams params = { .role = role, .mode = MODE_X509 };

    g_assert_true(address_parse(&params.peer, address));
    (role == ROLE_CLIENT ? &params.peer : &params.local)->port = port;
    g_strlcpy(params.peer_name, name, sizeof(params.peer_name));
    return params;
}

static void test_most_specific_section_governs(void)
{
    g_autoptr(Config) config = parse("[authenticate.client port 4420]\n"
                                     "[authenticate.client 10.0.0.0/8, ::/0]\n"
                                     "[authenticate.client 10.1.0.0/16]\n"
                                     "[authenticate.client 10.1.0.0/16 port 4420]\n"
                                     "[authenticate.client *.test]\n"
                                     "[Authenticate.Client  *.LAB.test]\n"
                                     "[authenticate.client a.lab.test]\n"
                                     "[authenticate.server port 2049]\n");
    static const struct {
        const char *name, *address;
        uint16_t port;
        const char *section;
    } cases[] = {
        { "A.lab.test.", "10.1.0.1", 4420, " a.lab.test" },
        { "x.a.lab.test", "10.1.0.1", 4420, " *.lab.test" },
        { "lab.test", "10.1.0.1", 4420, " *.test" },
        { "test", "10.1.0.1", 4420, " 10.1.0.0/16 port 4420" },
        { "10.1.0.1", "10.1.0.1", 2049, " 10.1.0.0/16" },
        { "", "10.2.0.1", 4420, " 10.0.0.0/8 ::/0" },
        { "", "fd00::1", 2049, " 10.0.0.0/8 ::/0" },
        { "", "11.0.0.1", 4420, " port 4420" },
        { "", "11.0.0.1", 2049, "" },
    };
    HandshakeParams incoming = params_for(ROLE_SERVER, "", "10.1.0.1", 2049);

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        HandshakeParams params =
            params_for(ROLE_CLIENT, cases[i].name, cases[i].address, cases[i].port);

        g_assert_cmpstr(config_profile(config, &params)->section + strlen("authenticate.client"),
                        ==, cases[i].section);
    }
    g_assert_cmpstr(config_profile(config, &incoming)->section, ==,
                    "authenticate.server port 2049");
}

static void test_inheritance_and_export(void)
{
    g_autoptr(Config) parsed = parse("[authenticate.server 10.0.0.0/8]\n"
                                     "x509.certificate = own\nx509.private_key = SECRET\n"
                                     "x509.bind_address = no\n"
                                     "[authenticate.server sni a.test]\n" SERVER
                                     "x509.crl = crl\nx509.crl = next\nx509.bind_address = yes\n"
                                     "x509.pq.certificate = pq\nx509.pq.private_key = SECRET\n"
                                     "tls.groups = secp384r1:ffdhe3072\nunknown = SECRET\n");
    g_autoptr(GVariant) exported = g_variant_ref_sink(config_export(parsed));
    g_autoptr(Config) config = config_import(exported);
    HandshakeParams inside = params_for(ROLE_SERVER, "", "10.0.0.1", 1);
    HandshakeParams outside = params_for(ROLE_SERVER, "", "11.0.0.1", 1);
    HandshakeParams outgoing = params_for(ROLE_CLIENT, "a.test", "10.0.0.1", 1);
    const Profile *profile = config_profile(config, &inside);
    const Profile *by_sni = config_identity_profile(config, &inside, "A.test");

    g_assert_null(memmem(g_variant_get_data(exported), g_variant_get_size(exported), "SECRET", 6));
    g_assert_cmpstrv(profile->crls, ((const char *[]){ "crl", "next", NULL }));
    g_assert_cmpuint(profile->groups, ==, 1 << GROUP_SECP384R1 | 1 << GROUP_FFDHE3072);
    g_assert_false(profile->bind_address);
    g_assert_nonnull(profile->certificate[IDENTITY_CLASSICAL]);
    g_assert_null(profile->certificate[IDENTITY_POST_QUANTUM]);

    g_assert_true(by_sni->by_sni);
    g_assert_true(config_identity_profile(config, &inside, "b.test") == profile);
    g_assert_true(config_profile_is_possible(config, &inside, profile));
    g_assert_true(config_profile_is_possible(config, &outside, by_sni));
    g_assert_false(config_profile_is_possible(config, &outside, profile));
    g_assert_false(config_profile_is_possible(config, &inside, profile->parent));
    g_assert_false(config_profile_is_possible(config, &outgoing, by_sni));
}

static void test_limits(void)
{
    static const struct {
        const char *before, *after;
        unsigned limit;
    } cases[] = {
        { "deny.dns = a", "\n", RULES_MAX },
        { "deny.psk = a", "*\n", RULES_MAX_PATTERNS },
        { "[authenticate.client a", "]\n", PEERS_MAX_SECTIONS },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GString) text = g_string_new(SERVER);

        for (unsigned n = 0; n < cases[i].limit + 5; n++) {
            if (n == cases[i].limit)
                config_unref(parse(text->str));
            g_string_append_printf(text, "%s%u%s", cases[i].before, n, cases[i].after);
        }
        assert_problem(text->str, SEVERITY_ERROR, "over the limit");
    }
}

static void test_an_error_is_found_behind_any_number_of_warnings(void)
{
    g_autoptr(GString) text = g_string_new(SERVER);

    for (unsigned n = 0; n < 1000; n++)
        g_string_append_printf(text, "colour%u = red\n", n);
    config_unref(parse(text->str));
    g_string_append(text, "x509.pins = a\n");
    assert_problem(text->str, SEVERITY_ERROR, "did you mean x509.pin?");
}

static bool is_taken(const Config *was, const char *text, size_t size)
{
    g_autoptr(GPtrArray) problems = problems_new();
    g_autoptr(Config) now = config_parse(&(ConfigFile){ "f", text, size }, 1, problems);

    return now && changes_look_finished(was, now, NULL);
}

static void test_no_first_part_of_a_file_is_taken(void)
{
    static const char *const files[] = {
        SERVER "x509.truststore = a\nallow.subject = O=Site,OU=Storage",
        SERVER "deny.dns = a.test\ndeny.dns = b.test.example",
        SERVER "x509.require_certificate = yes\ntls.groups = -x25519 -x448",
        CLIENT "x509.crl = a\n[authenticate.client a.test]\nx509.pin = " HEX,
    };

    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autoptr(Config) was = parse(files[i]);
        g_autofree char *more = g_strconcat(files[i], "\n" SERVER "deny.tag = new\n", NULL);

        for (size_t size = 0; size < strlen(files[i]); size++)
            g_assert_false(is_taken(was, files[i], size));
        g_assert_true(is_taken(was, files[i], strlen(files[i])));
        g_assert_true(is_taken(was, more, strlen(more)));
    }
}

static void test_only_a_lost_guard_waits(void)
{
    static const struct {
        const char *was, *now;
        bool waits;
    } cases[] = {
        { SERVER "x509.truststore = a\n", SERVER, true },
        { SERVER "x509.truststore = a\n", SERVER "x509.truststore = b\n", false },
        { SERVER "x509.crl = a\nx509.crl = b\n", SERVER "x509.crl = a\n", true },
        { SERVER "x509.crl = a\n", SERVER "x509.crl = b\n", false },
        { SERVER "x509.bind_address = yes\n", SERVER, true },
        { SERVER "x509.bind_address = yes\n", SERVER "x509.bind_address = no\n", false },
        { SERVER "x509.bind_address = no\n", SERVER, false },
        { SERVER "tls.resumption = no\n", SERVER, true },
        { SERVER "x509.accept_server_auth = yes\n", SERVER, false },
        { SERVER "tls.groups = x25519\n", SERVER, true },
        { SERVER "tls.groups = all\n", SERVER, false },
        { SERVER "dtls.min_version = 1.3\n", SERVER, true },
        { SERVER "dtls.min_version = 1.2\n", SERVER, false },
        { SERVER "tls.expect_no_padding = no\n", SERVER, false },
        { SERVER "deny.dns = a\ndeny.psk = b\n", SERVER "deny.dns = a\n", true },
        { SERVER "allow.dns = a\nallow.psk = b\n", SERVER "allow.dns = a\n", false },
        { SERVER "allow.psk = b\n", SERVER, true },
        { CLIENT "[authenticate.client a]\nx509.name = b\n", CLIENT, true },
        { CLIENT "rfc9289.strict = yes\n[authenticate.client a]\nrfc9289.strict = yes\n",
          CLIENT "rfc9289.strict = yes\n[authenticate.client a]\n", false },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Config) was = parse(cases[i].was);

        config_unref(parse(cases[i].now));
        g_test_message("%s", cases[i].was);
        g_assert_cmpint(!is_taken(was, cases[i].now, strlen(cases[i].now)), ==, cases[i].waits);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/config/mistakes-are-errors", test_mistakes_are_errors);
    g_test_add_func("/config/classic-mistakes-are-warnings", test_classic_mistakes_are_warnings);
    g_test_add_func("/config/spellings-of-one-rule", test_spellings_of_one_rule);
    g_test_add_func("/config/most-specific-section-governs", test_most_specific_section_governs);
    g_test_add_func("/config/inheritance-and-export", test_inheritance_and_export);
    g_test_add_func("/config/limits", test_limits);
    g_test_add_func("/config/error-behind-warnings",
                    test_an_error_is_found_behind_any_number_of_warnings);
    g_test_add_func("/config/no-first-part-is-taken", test_no_first_part_of_a_file_is_taken);
    g_test_add_func("/config/only-a-lost-guard-waits", test_only_a_lost_guard_waits);
    return g_test_run();
}
