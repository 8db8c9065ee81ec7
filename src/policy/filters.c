// SPDX-License-Identifier: GPL-2.0-or-later
/* This table says how each type of filter reads its pattern, and what it compares that with. */
#include "policy/filters.h"

#include <string.h>
#include <time.h>

#define MAX_WILDCARDS 16

typedef struct {
    const char *name;
    /* This is NULL if it takes none. */
    bool (*parse)(Filter *filter, const char *pattern, GError **error);
    bool (*matches)(const Filter *filter, const Facts *facts);
    Field fields[2]; /* matches_text() takes a match in either of these. */
} FilterType;

struct Filter {
    const FilterType *type;
    GPatternSpec *pattern;
    int64_t time;
    unsigned usages;
    const char *doubt;
};

static bool parse_pattern(Filter *filter, const char *pattern, GError **error)
{
    unsigned wildcards = 0;

    for (const char *at = pattern; *at; at++)
        wildcards += *at == '*' || *at == '?';
    if (wildcards > MAX_WILDCARDS || strlen(pattern) > RULE_MAX_BYTES)
        return config_error(error, "the pattern is over the limit of %d wildcards and %d bytes",
                            MAX_WILDCARDS, RULE_MAX_BYTES);
    filter->pattern = g_pattern_spec_new(pattern);
    return true;
}

/* Tools print these in upper case and with colons, which would otherwise never match. */
static bool parse_hex(Filter *filter, const char *pattern, GError **error)
{
    g_autoptr(GString) hex = g_string_new("");

    for (const char *at = pattern; *at; at++) {
        if (*at != ':')
            g_string_append_c(hex, g_ascii_tolower(*at));
    }
    if (hex->str[strspn(hex->str, G_CSET_DIGITS "abcdef*?")])
        return config_error(error, "the pattern \"%.80s\" is not hexadecimal", pattern);
    return parse_pattern(filter, hex->str, error);
}

static bool parse_time(Filter *filter, const char *pattern, GError **error)
{
    struct tm fields = { 0 };
    const char *format = strchr(pattern, ' ') ? "%Y-%m-%d %H:%M:%S" : "%Y-%m-%dT%H:%M:%S";
    const char *rest = strptime(pattern, format, &fields);
    int day = fields.tm_mday; /* timegm() turns 30 February into a day of March. */

    filter->time = timegm(&fields);
    if (strcspn(pattern, "-") < strlen("2030"))
        filter->doubt =
            "the time starts with a year before 1000; write it as in 2030-01-31 12:00:00";
    if (!rest || fields.tm_mday != day ||
        (*rest && !g_str_equal(rest, "Z") && !g_str_equal(rest, " UTC")))
        return config_error(error, "\"%.80s\" is not a time in UTC such as 2030-01-31 12:00:00",
                            pattern);
    return true;
}

static bool matches_text(const Filter *filter, const Facts *facts)
{
    for (size_t i = 0; i < G_N_ELEMENTS(filter->type->fields); i++) {
        const char *text = facts->fields[filter->type->fields[i]];

        if (text && g_pattern_match_string(filter->pattern, text))
            return true;
    }
    return false;
}

/* DER puts a zero byte before a high first bit, and openssl does not print that. */
static bool matches_serial(const Filter *filter, const Facts *facts)
{
    const char *serial = facts->fields[FIELD_SERIAL];

    return matches_text(filter, facts) || (serial && g_str_has_prefix(serial, "00") && serial[2] &&
                                           g_pattern_match_string(filter->pattern, serial + 2));
}

static bool matches_not_before(const Filter *filter, const Facts *facts)
{
    return facts->not_before >= filter->time;
}

static bool matches_not_after(const Filter *filter, const Facts *facts)
{
    return facts->not_after <= filter->time;
}

static bool matches_usage(const Filter *filter, const Facts *facts)
{
    return (facts->usages & filter->usages) == filter->usages;
}

static bool matches_self_signed(const Filter *filter, const Facts *facts)
{
    return facts->fields[FIELD_SUBJECT] &&
           g_strcmp0(facts->fields[FIELD_SUBJECT], facts->fields[FIELD_ISSUER]) == 0;
}

/* clang-format off */
static const FilterType types[] = {
    { "x509.cert.signatureAlgorithm", parse_pattern, matches_text, { FIELD_SIGNATURE_NAME, FIELD_SIGNATURE_OID } },
    { "x509.tbs.version", parse_pattern, matches_text, { FIELD_VERSION, FIELD_VERSION } },
    { "x509.tbs.serialNumber", parse_hex, matches_serial, { FIELD_SERIAL, FIELD_SERIAL } },
    { "x509.tbs.issuer", parse_pattern, matches_text, { FIELD_ISSUER, FIELD_ISSUER } },
    { "x509.tbs.validity.notBefore", parse_time, matches_not_before, { 0 } },
    { "x509.tbs.validity.notAfter", parse_time, matches_not_after, { 0 } },
    { "x509.tbs.subject", parse_pattern, matches_text, { FIELD_SUBJECT, FIELD_SUBJECT } },
    { "x509.extension.keyUsage", NULL, matches_usage, { 0 } },
    { "x509.derived.fingerprint", parse_hex, matches_text, { FIELD_SHA1, FIELD_SHA256 } },
    { "x509.derived.selfSigned", NULL, matches_self_signed, { 0 } },
};
/* clang-format on */

static bool add_usage(Filter *filter, const char *name, GError **error)
{
    static const struct {
        const char *name;
        Usage usage;
    } usages[] = {
        { "digitalSignature", USAGE_DIGITAL_SIGNATURE },
        { "nonRepudiation", USAGE_NON_REPUDIATION },
        { "keyEncipherment", USAGE_KEY_ENCIPHERMENT },
        { "dataEncipherment", USAGE_DATA_ENCIPHERMENT },
        { "keyAgreement", USAGE_KEY_AGREEMENT },
        { "keyCertSign", USAGE_KEY_CERT_SIGN },
        { "cRLSign", USAGE_CRL_SIGN },
        { "encipherOnly", USAGE_ENCIPHER_ONLY },
        { "decipherOnly", USAGE_DECIPHER_ONLY },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(usages); i++) {
        if (g_ascii_strcasecmp(usages[i].name, name) == 0) {
            filter->usages |= usages[i].usage;
            return true;
        }
    }
    return config_error(error, "\"%.80s\" is not a key usage such as digitalSignature", name);
}

static bool configure(Filter *filter, const char *type, const char *pattern, char **purposes,
                      GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        if (g_ascii_strcasecmp(types[i].name, type) == 0)
            filter->type = &types[i];
    }
    if (!filter->type)
        return config_error(error, "\"%.80s\" is not a type of filter; see tlshd-tags(5)", type);
    for (; purposes && *purposes; purposes++) {
        if (!add_usage(filter, *purposes, error))
            return false;
    }
    if (filter->type->matches == matches_usage && !filter->usages)
        return config_error(error, "a filter of type %s needs a purpose", type);
    if (filter->type->parse && !pattern)
        return config_error(error, "a filter of type %s needs a pattern", type);
    return !filter->type->parse || filter->type->parse(filter, pattern, error);
}

Filter *filter_new(const char *type, const char *pattern, char **purposes, GError **error)
{
    g_autoptr(Filter) filter = g_new0(Filter, 1);

    return configure(filter, type, pattern, purposes, error) ? g_steal_pointer(&filter) : NULL;
}

void filter_free(Filter *filter)
{
    g_clear_pointer(&filter->pattern, g_pattern_spec_free);
    g_free(filter);
}

bool filter_matches(const Filter *filter, const Facts *facts)
{
    return filter->type->matches(filter, facts);
}

unsigned filter_usages(const Filter *filter)
{
    return filter->usages;
}

const char *filter_doubt(const Filter *filter)
{
    return filter->doubt;
}
