// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads a rule. A rule that is misread could let a peer in, so anything doubtful is refused. */
#include "config/rule_syntax.h"

#include "config/dn.h"
#include "config/ini.h"

#include <string.h>

static const struct {
    const char *name;
    bool has_blanks;           /* A value of this kind may have blanks in it. */
    const char *comment_marks; /* These marks could be part of a value, or could start a comment. */
} kinds[N_RULE_KINDS] = {
    [RULE_ADDRESS] = { "address", false, "" }, [RULE_DNS] = { "dns", false, "" },
    [RULE_IP_SAN] = { "ip_san", false, "" },   [RULE_URI] = { "uri", false, "#;," },
    [RULE_SUBJECT] = { "subject", true, "#" }, [RULE_ISSUER] = { "issuer", true, "#" },
    [RULE_SERIAL] = { "serial", true, "#" },   [RULE_FINGERPRINT] = { "fingerprint", true, "" },
    [RULE_KEY] = { "key", true, "" },          [RULE_PSK] = { "psk", true, "#;," },
    [RULE_NQN] = { "nqn", false, "#;," },      [RULE_TAG] = { "tag", false, "" },
};

RuleKind rule_kind_of_key(const char *key)
{
    const char *dot = strrchr(key, '.');
    RuleKind kind = 0;

    if (g_ascii_strcasecmp(key, "x509.pin") == 0)
        return RULE_KEY;
    while (kind < N_RULE_KINDS && !(dot && g_ascii_strcasecmp(dot + 1, kinds[kind].name) == 0))
        kind++;
    return kind;
}

/*
 * A character that a word processor or a web page has put in would keep a deny rule from ever
 * matching.
 */
static bool check_characters(const char *text, GError **error)
{
    if (!g_utf8_validate(text, -1, NULL))
        return config_error(error, "the value is not UTF-8; save the file as UTF-8");
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        GUnicodeType type = g_unichar_type(character);

        if (character != ' ' && (!g_unichar_isprint(character) || g_unichar_isspace(character)))
            return config_error(error, "the value has the invisible character U+%04X; retype it",
                                character);
        if (at == text && (*at == '"' || *at == '\'' || type == G_UNICODE_INITIAL_PUNCTUATION))
            return config_error(error, "use one pair of plain quotes around the value, or none");
    }
    return true;
}

static bool check_text(RuleKind kind, const char *value, const char *plain, GError **error)
{
    bool quoted = *value == '"' || *value == '\'';
    const char *mark = strpbrk(kinds[kind].has_blanks ? value : plain, kinds[kind].comment_marks);

    if (!*plain)
        return config_error(error, "has no value; give one, or remove the line");
    if (strlen(plain) > RULE_MAX_BYTES)
        return config_error(error, "the value is over the limit of %d bytes", RULE_MAX_BYTES);
    if (!check_characters(plain, error))
        return false;
    if (!kinds[kind].has_blanks && strchr(plain, ' '))
        return config_error(error, "takes one value; repeat the key for each further one");
    if (mark && !quoted)
        return config_error(
            error,
            "it is not clear whether the %c is part of the value; put the value in quotes, and give each value a line of its own",
            *mark);
    return true;
}

static char *parse_uri(const char *text, GError **error)
{
    const char *star = strchr(text, '*');
    char *uri = !star || (star > text && star[-1] == '/' && !star[1]) ? uri_canonical(text) : NULL;

    if (!uri)
        return config_error_null(
            error,
            "\"%.80s\" is not a URI such as spiffe://example.com/a or spiffe://example.com/*",
            text);
    return uri;
}

static char *parse_psk(const char *text, GError **error)
{
    if (g_str_has_prefix(text, "NVMeTLSkey-"))
        return config_error_null(
            error, "the value is not an identity but the secret itself; remove it from this file");
    return g_strdup(text);
}

/* openssl prints "serial=0A1B" and "0a:1b", and certtool and Windows print "0a1b". */
char *rule_serial_term(const char *text, const char **issuer)
{
    g_autofree char *word = g_ascii_strdown(text, (gssize)strcspn(text, " "));
    g_autoptr(GString) digits = g_string_new("");
    const char *at = word + (g_str_has_prefix(word, "serial=") ? strlen("serial=") : 0);
    bool is_negative = *at == '-';

    *issuer = text + strlen(word);
    *issuer += strspn(*issuer, " ");
    at += is_negative;
    at += g_str_has_prefix(at, "0x") ? 2 : 0;
    if (!g_ascii_isxdigit(*at))
        return NULL;
    for (; *at; at++) {
        if (!g_ascii_isxdigit(*at) && *at != ':')
            return NULL;
        if (*at != ':' && (*at != '0' || digits->len > 0))
            g_string_append_c(digits, *at);
    }
    return g_strconcat(is_negative ? "serial=-" : "serial=", digits->str, NULL);
}

static char **parse_serial(const char *text, GError **error)
{
    g_autoptr(GStrvBuilder) terms = g_strv_builder_new();
    g_auto(GStrv) attributes = NULL;
    const char *issuer;
    g_autofree char *serial = rule_serial_term(text, &issuer);

    if (!serial || !*issuer)
        return config_error_null(
            error,
            "takes a serial number in hexadecimal and then its issuer, as in 1A:2B CN=Site CA,O=Example");
    if (g_ascii_strncasecmp(issuer, "issuer=", strlen("issuer=")) == 0)
        issuer += strlen("issuer=");
    attributes = dn_parse_rule(issuer, error);
    if (!attributes)
        return NULL;
    g_strv_builder_add(terms, serial);
    for (char **attribute = attributes; *attribute; attribute++)
        g_strv_builder_add(terms, *attribute);
    return g_strv_builder_end(terms);
}

static char *take_if(bool valid, const char *text, const char *expected, GError **error)
{
    if (valid)
        return g_strdup(text);
    return config_error_null(error, "\"%.80s\" is not %s", text, expected);
}

static char *parse_term(RuleKind kind, const char *text, PrefixLengths *lengths, GError **error)
{
    switch (kind) {
    case RULE_ADDRESS:
    case RULE_IP_SAN:
        return network_parse(text, lengths, error);
    case RULE_DNS:
        return name_parse(text, error);
    case RULE_URI:
        return parse_uri(text, error);
    case RULE_FINGERPRINT:
    case RULE_KEY:
        return digest_parse(text, error);
    case RULE_NQN:
        return take_if(g_str_has_prefix(text, "nqn."), text, "an NQN, which starts with \"nqn.\"",
                       error);
    case RULE_TAG:
        return take_if(name_is_tag(text), text, "one tag, of letters, digits, - and _", error);
    default:
        return parse_psk(text, error);
    }
}

char **rule_parse(RuleKind kind, const char *value, PrefixLengths *lengths, GError **error)
{
    g_autofree char *plain = ini_plain_value(value);
    g_auto(GStrv) terms = NULL;

    if (!check_text(kind, value, plain, error))
        return NULL;
    if (kind == RULE_SUBJECT || kind == RULE_ISSUER)
        return dn_parse_rule(plain, error);
    if (kind == RULE_SERIAL)
        return parse_serial(plain, error);
    terms = g_new0(char *, 2);
    terms[0] = parse_term(kind, plain, lengths, error);
    return terms[0] ? g_steal_pointer(&terms) : NULL;
}
