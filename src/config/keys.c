// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * This file lists every section and key. A new key needs a row here, a field, and an entry in
 * tlshd.conf(5).
 */
#include "config/keys.h"

#include "config/config.h"
#include "config/names.h"
#include "config/units.h"

#include <string.h>

#define MAX_COUNT 1000000
#define MAX_PATHS 100

static bool parse_range(const char *value, unsigned min, unsigned *field, GError **error)
{
    g_autofree char *plain = ini_plain_value(value);
    guint64 number;

    if (!g_ascii_string_to_unsigned(plain, 10, min, MAX_COUNT, &number, NULL))
        return config_error(error, "\"%.80s\" is not a whole number from %u to %u", plain, min,
                            MAX_COUNT);
    *field = (unsigned)number;
    return true;
}

static bool parse_number(const char *value, void *field, GError **error)
{
    return parse_range(value, 0, field, error);
}

static bool parse_count(const char *value, void *field, GError **error)
{
    return parse_range(value, 1, field, error);
}

/* Holds @value as "v" in group "g", so that GKeyFile can undo its own backslash escapes. */
static GKeyFile *escaped_value(const char *value)
{
    g_autofree char *plain = ini_plain_value(value);
    GKeyFile *file = g_key_file_new();

    g_key_file_set_value(file, "g", "v", plain);
    return file;
}

static bool parse_path(const char *value, void *field, GError **error)
{
    g_autoptr(GKeyFile) file = escaped_value(value);
    g_autoptr(GError) invalid = NULL;
    g_autofree char *path = g_key_file_get_string(file, "g", "v", &invalid);
    char **out = field;

    if (invalid)
        return config_error(error, "the path is not UTF-8, or has a backslash that is not doubled");
    g_free(*out);
    *out = *path ? g_steal_pointer(&path) : NULL;
    return true;
}

/* A token's URL may hold a PIN, which must not go where paths are shown. */
static bool parse_file(const char *value, void *field, GError **error)
{
    if (strcasestr(value, "pkcs11:") || strcasestr(value, "pin-value"))
        return config_error(
            error,
            "must be a file or a directory; only a certificate and its key can be on a token");
    return parse_path(value, field, error);
}

static bool parse_absolute_path(const char *value, void *field, GError **error)
{
    g_autofree char *plain = ini_plain_value(value);

    if (*plain != '/')
        return config_error(error, "must be a path that starts with /");
    return parse_file(value, field, error);
}

/* Takes @item. */
static bool add_item(char ***list, char *item, GError **error)
{
    unsigned count = *list ? g_strv_length(*list) : 0;
    g_autofree char *owned = item;

    if (!item || (count > 0 && g_strv_contains((const char *const *)*list, item)))
        return true;
    if (count == MAX_PATHS)
        return config_error(error, "is over the limit of %d lines; name a directory instead",
                            MAX_PATHS);
    *list = g_renew(char *, *list, count + 2);
    (*list)[count] = g_steal_pointer(&owned);
    (*list)[count + 1] = NULL;
    return true;
}

static bool add_file(const char *value, void *field, GError **error)
{
    char *path = NULL;

    return parse_file(value, (void *)&path, error) && add_item(field, path, error);
}

static bool parse_list(const char *value, void *field, GError **error)
{
    g_autoptr(GKeyFile) file = escaped_value(value);
    g_auto(GStrv) items = g_key_file_get_string_list(file, "g", "v", NULL, NULL);
    g_autoptr(GStrvBuilder) list = g_strv_builder_new();
    char ***out = field;

    if (!items)
        return config_error(error, "the list is not UTF-8, or has a backslash that is not doubled");
    for (char **item = items; *item; item++) {
        if (*g_strstrip(*item))
            g_strv_builder_add(list, *item);
    }
    g_strfreev(*out);
    *out = g_strv_builder_end(list);
    return true;
}

static bool parse_switch(const char *value, void *field, GError **error)
{
    static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };
    g_autofree char *plain = ini_plain_value(value);

    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (g_ascii_strcasecmp(plain, words[i]) == 0) {
            *(bool *)field = i % 2;
            return true;
        }
    }
    return config_error(error, "\"%.80s\" is neither yes nor no", plain);
}

static bool parse_padding(const char *value, void *field, GError **error)
{
    g_autofree char *plain = ini_plain_value(value);
    ExpectNoPadding *expect = field;
    bool on;

    if (g_ascii_strcasecmp(plain, "auto") == 0)
        *expect = EXPECT_NO_PADDING_AUTO;
    else if (parse_switch(value, &on, NULL))
        *expect = on ? EXPECT_NO_PADDING_YES : EXPECT_NO_PADDING_NO;
    else
        return config_error(error, "\"%.80s\" is not auto, yes or no", plain);
    return true;
}

static bool parse_revocation(const char *value, void *field, GError **error)
{
    g_autofree char *plain = ini_plain_value(value);
    bool *strict = field;

    *strict = g_ascii_strcasecmp(plain, "strict") == 0;
    if (*strict || g_ascii_strcasecmp(plain, "lenient") == 0)
        return true;
    return config_error(error, "\"%.80s\" is neither strict nor lenient", plain);
}

/* This is "yes" unless build.c finds a limit on sessions. */
static bool parse_psk_only(const char *value, void *field, GError **error)
{
    g_autofree char *plain = ini_plain_value(value);

    return parse_switch(g_ascii_strcasecmp(plain, "auto") == 0 ? "yes" : value, field, error);
}

static bool is_required(const char *word)
{
    return g_ascii_strcasecmp(word, "require") == 0 || g_ascii_strcasecmp(word, "required") == 0;
}

static bool is_off(const char *value)
{
    bool on;

    return parse_switch(value, &on, NULL) && !on;
}

/* A bad value is only a warning here, so a misspelt "require" must not turn DANE off. */
static bool parse_dane(const char *value, void *field, GError **error)
{
    g_autofree char *plain = ini_plain_value(value);
    DaneMode *mode = field;

    if (g_ascii_strncasecmp(plain, "re", 2) == 0) {
        *mode = DANE_REQUIRE;
        if (!is_required(plain))
            return config_error(error, "\"%.80s\" is taken to mean require", plain);
        return true;
    }
    if (g_ascii_strncasecmp(plain, "op", 2) == 0) {
        *mode = DANE_OPPORTUNISTIC;
        if (g_ascii_strcasecmp(plain, "opportunistic") != 0)
            return config_error(error, "\"%.80s\" is taken to mean opportunistic", plain);
        return true;
    }
    if (!is_off(value))
        return config_error(error, "\"%.80s\" is not off, opportunistic or require, and is ignored",
                            plain);
    *mode = DANE_OFF;
    return true;
}

static bool parse_resolvers(const char *value, void *field, GError **error)
{
    g_autofree char *plain = ini_plain_value(value);
    g_auto(GStrv) words = ini_words(plain);
    char ***out = field;

    for (char **word = words; *word; word++) {
        g_autofree char *host = g_strndup(*word, strcspn(*word, "@"));
        const char *port = strchr(*word, '@');
        Address address;

        if (*host == '[' || !address_parse(&address, host) ||
            (port && !g_ascii_string_to_unsigned(port + 1, 10, 1, UINT16_MAX, NULL, NULL)))
            return config_error(
                error,
                "\"%.80s\" is not an address such as 192.0.2.53 or ::1@5353, so the line is ignored",
                *word);
    }
    g_strfreev(*out);
    *out = g_steal_pointer(&words);
    return true;
}

static bool parse_ocsp(const char *value, void *field, GError **error)
{
    g_autofree char *plain = ini_plain_value(value);
    OcspMode *mode = field;

    if (is_off(value))
        *mode = OCSP_OFF;
    else if (g_ascii_strcasecmp(plain, "soft") == 0)
        *mode = OCSP_SOFT;
    else if (is_required(plain))
        *mode = OCSP_REQUIRED;
    else
        return config_error(error, "\"%.80s\" is not off, soft or required", plain);
    return true;
}

static bool parse_seconds(const char *value, void *field, GError **error)
{
    g_autofree char *plain = ini_plain_value(value);

    return units_parse_seconds(plain, field, error);
}

static bool parse_interval(const char *value, void *field, GError **error)
{
    if (!parse_seconds(value, field, error))
        return false;
    if (*(int64_t *)field <= 0)
        return config_error(error, "cannot be off");
    return true;
}

static bool parse_bytes(const char *value, void *field, GError **error)
{
    g_autofree char *plain = ini_plain_value(value);

    return units_parse_bytes(plain, field, error);
}

/* Takes @text, and is false if that is NULL. */
static bool set_text(char **field, char *text)
{
    g_free(*field);
    *field = text;
    return text != NULL;
}

static bool parse_url(const char *value, void *field, GError **error)
{
    g_autofree char *plain = ini_plain_value(value);

    return url_check(plain, error) && set_text(field, g_steal_pointer(&plain));
}

static bool add_crl_url(const char *value, void *field, GError **error)
{
    g_autofree char *plain = ini_plain_value(value);

    if (g_ascii_strcasecmp(plain, CRL_URL_AUTO) == 0)
        return add_item(field, g_strdup(CRL_URL_AUTO), error);
    return url_check(plain, error) && add_item(field, g_steal_pointer(&plain), error);
}

static bool parse_host(const char *value, void *field, GError **error)
{
    g_autofree char *plain = ini_plain_value(value);
    Address address;

    if (strchr(plain, '*'))
        return config_error(error, "takes one name; use allow.dns for a wildcard");
    return set_text(field, address_parse(&address, plain) ? g_strdup(address_host(&address).text)
                                                          : name_parse(plain, error));
}

static bool parse_alpn(const char *value, void *field, GError **error)
{
    g_autofree char *plain = ini_plain_value(value);
    size_t length = strspn(plain, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-./_");

    if (plain[length] || length >= ALPN_SIZE)
        return config_error(error,
                            "takes none, or one protocol of up to %d letters, digits and -./_",
                            ALPN_SIZE - 1);
    return set_text(field, g_strdup(g_ascii_strcasecmp(plain, "none") == 0 ? "" : plain));
}

static bool parse_dtls_version(const char *value, void *field, GError **error)
{
    g_autofree char *plain = ini_plain_value(value);

    if (!g_str_equal(plain, "1.2") && !g_str_equal(plain, "1.3"))
        return config_error(error, "\"%.80s\" is neither 1.2 nor 1.3", plain);
    *(DtlsVersion *)field = g_str_equal(plain, "1.3") ? DTLS_1_3 : DTLS_1_2;
    return true;
}

const Section config_sections[] = {
    { "debug", SCOPE_DEBUG, 0 },
    { "authenticate", SCOPE_AUTHENTICATE, 0 },
    { "authenticate.client", SCOPE_PROFILE, ROLE_CLIENT },
    { "authenticate.server", SCOPE_PROFILE, ROLE_SERVER },
    { "limits", SCOPE_LIMITS, 0 },
    { "fetch", SCOPE_FETCH, 0 },
    { NULL, 0, 0 },
};

#define GLOBAL(field) offsetof(Config, field)
#define PROFILE(field) offsetof(Profile, field)
#define IDENTITY (KEY_CLASSIC | KEY_IDENTITY | KEY_PRIVATE)

/* clang-format off */
#define RULES(kind) \
    { SCOPE_PROFILE, "allow." kind, NULL, PROFILE(allow), NULL, KEY_RULE, GUARD_LAST_RULE }, \
    { SCOPE_PROFILE, "deny." kind, NULL, PROFILE(deny), NULL, KEY_RULE, GUARD_EACH_RULE }

const Key config_keys[] = {
    { SCOPE_DEBUG, "loglevel", parse_number, GLOBAL(loglevel), "0", KEY_LENIENT, GUARD_NONE },
    { SCOPE_DEBUG, "tls", parse_number, GLOBAL(tls_debug), "0", KEY_LENIENT, GUARD_NONE },
    { SCOPE_DEBUG, "nl", parse_number, GLOBAL(netlink_debug), "0", KEY_LENIENT, GUARD_NONE },

    { SCOPE_AUTHENTICATE, "auto_reload", parse_switch, GLOBAL(auto_reload), "yes", 0, GUARD_NONE },
    { SCOPE_AUTHENTICATE, "keyrings", parse_list, GLOBAL(keyrings), "", 0, GUARD_NONE },
    { SCOPE_AUTHENTICATE, "close_flagged", parse_switch, GLOBAL(close_flagged), "no", 0, GUARD_NONE },
    { SCOPE_AUTHENTICATE, "close_removed_psk", parse_switch, GLOBAL(close_removed_psk), "no", 0, GUARD_NONE },
    { SCOPE_AUTHENTICATE, "dane", parse_dane, GLOBAL(dane), "off", KEY_LENIENT, GUARD_LEVEL },
    { SCOPE_AUTHENTICATE, "dane.resolver", parse_resolvers, GLOBAL(dane_resolvers), "", KEY_LENIENT, GUARD_NONE },
    { SCOPE_AUTHENTICATE, "dane.trust_anchor", parse_path, GLOBAL(dane_trust_anchor), NULL, 0, GUARD_TEXT },
    { SCOPE_AUTHENTICATE, "network_namespaces", parse_list, GLOBAL(namespaces), "", 0, GUARD_NONE },
    { SCOPE_AUTHENTICATE, "tags_directory", parse_path, GLOBAL(tags_directory), NULL, 0, GUARD_NONE },

    { SCOPE_LIMITS, "handshakes", parse_count, GLOBAL(max_handshakes), "8192", 0, GUARD_NONE },
    { SCOPE_LIMITS, "handshakes_per_source", parse_count, GLOBAL(max_handshakes_per_source), "1024", 0, GUARD_NONE },
    { SCOPE_LIMITS, "workers", parse_number, GLOBAL(max_workers), "0", 0, GUARD_NONE },
    { SCOPE_LIMITS, "worker_handshakes", parse_count, GLOBAL(worker_handshakes), "10000", 0, GUARD_NONE },
    { SCOPE_FETCH, "interval", parse_interval, GLOBAL(fetch_interval_s), "1h", 0, GUARD_NONE },
    { SCOPE_FETCH, "directory", parse_absolute_path, GLOBAL(fetch_directory), "/var/lib/tlshd-fetch", 0, GUARD_NONE },
    { SCOPE_FETCH, "socket", parse_absolute_path, GLOBAL(fetch_socket), FETCH_DEFAULT_SOCKET, 0, GUARD_NONE },

    { SCOPE_PROFILE, "x509.truststore", parse_file, PROFILE(truststore), NULL, KEY_CLASSIC, GUARD_TEXT },
    { SCOPE_PROFILE, "x509.crl", add_file, PROFILE(crls), NULL, KEY_CLASSIC | KEY_REPEATED, GUARD_EACH_FILE },
    { SCOPE_PROFILE, "x509.crl_url", add_crl_url, PROFILE(crl_urls), NULL, KEY_REPEATED, GUARD_EACH_FILE },
    { SCOPE_PROFILE, "x509.certificate", parse_path, PROFILE(certificate[IDENTITY_CLASSICAL]), NULL, IDENTITY, GUARD_NONE },
    { SCOPE_PROFILE, "x509.private_key", parse_path, PROFILE(private_key[IDENTITY_CLASSICAL]), NULL, IDENTITY, GUARD_NONE },
    { SCOPE_PROFILE, "x509.pq.certificate", parse_path, PROFILE(certificate[IDENTITY_POST_QUANTUM]), NULL, IDENTITY, GUARD_NONE },
    { SCOPE_PROFILE, "x509.pq.private_key", parse_path, PROFILE(private_key[IDENTITY_POST_QUANTUM]), NULL, IDENTITY, GUARD_NONE },

    { SCOPE_PROFILE, "x509.name", parse_host, PROFILE(name), NULL, KEY_CLIENT, GUARD_TEXT },
    { SCOPE_PROFILE, "x509.pin", NULL, PROFILE(pins), NULL, KEY_RULE, GUARD_LAST_RULE },
    { SCOPE_PROFILE, "x509.require_certificate", parse_switch, PROFILE(require_certificate), "no", KEY_SERVER, GUARD_ON },
    { SCOPE_PROFILE, "x509.bind_address", parse_switch, PROFILE(bind_address), "no", KEY_SERVER, GUARD_ON },
    { SCOPE_PROFILE, "x509.accept_server_auth", parse_switch, PROFILE(accept_server_auth), "no", KEY_SERVER, GUARD_OFF },
    { SCOPE_PROFILE, "x509.revocation", parse_revocation, PROFILE(strict_revocation), "lenient", 0, GUARD_ON },
    { SCOPE_PROFILE, "x509.ocsp", parse_ocsp, PROFILE(ocsp), "off", 0, GUARD_LEVEL },
    { SCOPE_PROFILE, "x509.ocsp_url", parse_url, PROFILE(ocsp_url), NULL, 0, GUARD_TEXT },
    { SCOPE_PROFILE, "x509.reconnect_before_expiry", parse_seconds, PROFILE(reconnect_before_expiry_s), "off", 0, GUARD_NONE },
    { SCOPE_PROFILE, "rfc9289.strict", parse_switch, PROFILE(strict_rfc9289), "no", 0, GUARD_ON },

    { SCOPE_PROFILE, "tls.alpn", parse_alpn, PROFILE(alpn), NULL, 0, GUARD_NONE },
    { SCOPE_PROFILE, "tls.suites", algorithms_parse_suites, PROFILE(suites), "all", 0, GUARD_SUBSET },
    { SCOPE_PROFILE, "tls.suite_order", algorithms_parse_order, PROFILE(suite_order), "system", 0, GUARD_NONE },
    { SCOPE_PROFILE, "tls.groups", algorithms_parse_groups, PROFILE(groups), "all", 0, GUARD_SUBSET },
    { SCOPE_PROFILE, "tls.resumption", parse_switch, PROFILE(resumption), "yes", 0, GUARD_OFF },
    { SCOPE_PROFILE, "tls.expect_no_padding", parse_padding, PROFILE(expect_no_padding), "auto", 0, GUARD_NONE },
    { SCOPE_PROFILE, "tls.psk_only_exchange", parse_psk_only, PROFILE(psk_only_exchange), "auto", 0, GUARD_OFF },
    { SCOPE_PROFILE, "tls.max_age", parse_seconds, PROFILE(max_age_s), "off", 0, GUARD_NONE },
    { SCOPE_PROFILE, "tls.max_bytes", parse_bytes, PROFILE(max_bytes), "off", 0, GUARD_NONE },

    RULES("address"), RULES("dns"), RULES("ip_san"), RULES("uri"), RULES("subject"), RULES("issuer"),
    RULES("fingerprint"), RULES("key"), RULES("psk"), RULES("nqn"), RULES("tag"),
    { SCOPE_PROFILE, "deny.serial", NULL, PROFILE(deny), NULL, KEY_RULE, GUARD_EACH_RULE },

    { SCOPE_PROFILE, "dtls.version", parse_dtls_version, PROFILE(dtls_version), HAVE_DTLS13 ? "1.3" : "1.2", 0, GUARD_LEVEL },
    { SCOPE_PROFILE, "dtls.min_version", parse_dtls_version, PROFILE(dtls_min_version), "1.2", KEY_SERVER, GUARD_LEVEL },

    { 0, NULL, NULL, 0, NULL, 0, GUARD_NONE },
};
/* clang-format on */

const Section *section_find(char **words)
{
    for (const Section *section = config_sections; *words && section->name; section++) {
        if (g_ascii_strcasecmp(section->name, words[0]) == 0)
            return !words[1] || section->scope == SCOPE_PROFILE ? section : NULL;
    }
    return NULL;
}

const Key *key_find(Scope scope, const char *name)
{
    for (const Key *key = config_keys; key->name; key++) {
        if (key->scope == scope && g_ascii_strcasecmp(key->name, name) == 0)
            return key;
    }
    return NULL;
}

bool key_is_strict(const Key *key)
{
    return key->scope == SCOPE_PROFILE && !(key->flags & KEY_CLASSIC);
}
