// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * One function reads the attributes. It is strict with a rule, and lenient with the name in a
 * certificate.
 */
#include "config/dn.h"

#include <string.h>

/* Each row has GnuTLS's name, and then OpenSSL's where that differs. */
static const char *const types[][2] = {
    { "cn" },
    { "o" },
    { "ou" },
    { "c" },
    { "l" },
    { "st" },
    { "street" },
    { "postalcode" },
    { "dc" },
    { "uid" },
    { "serialnumber" },
    { "email", "emailaddress" },
    { "title" },
    { "surname", "sn" },
    { "description" },
    { "givenname", "gn" },
    { "dnqualifier" },
    { "businesscategory" },
    { "pseudonym" },
};

typedef struct {
    char *written_type;
    const char *type; /* This is NULL if unknown. */
    GString *value;
    /* This is a character that RFC 4514 wants escaped, or that starts another attribute. */
    char unescaped;
    bool binary;
} Attribute;

static void attribute_clear(Attribute *attribute)
{
    g_free(attribute->written_type);
    g_string_free(attribute->value, true);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Attribute, attribute_clear)

static const char *find_type(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        if (g_ascii_strcasecmp(name, types[i][0]) == 0 ||
            (types[i][1] && g_ascii_strcasecmp(name, types[i][1]) == 0))
            return types[i][0];
    }
    return NULL;
}

static const char *read_value(Attribute *attribute, const char *at)
{
    at += strspn(at, " ");
    attribute->binary = *at == '#';
    for (; *at && *at != ',' && *at != '+'; at++) {
        char character = *at;

        if (*at == '\\' && g_ascii_isxdigit(at[1]) && g_ascii_isxdigit(at[2])) {
            character = (char)(g_ascii_xdigit_value(at[1]) << 4 | g_ascii_xdigit_value(at[2]));
            at += 2;
        } else if (*at == '\\' && at[1] && strchr(" \"#+,;<=>\\'", at[1])) {
            character = *++at;
        } else if (strchr("\\\";=", *at)) {
            attribute->unescaped = *at;
        }
        g_string_append_c(attribute->value, g_ascii_tolower(character));
    }
    attribute->binary |= !g_utf8_validate_len(attribute->value->str, attribute->value->len, NULL);
    g_strstrip(attribute->value->str);
    return at;
}

/* Moves *@text past the attribute and its separator, or to NULL after the last. */
static Attribute read_attribute(const char **text)
{
    size_t length = strcspn(*text, "=,+");
    Attribute attribute = { .written_type = g_strndup(*text, length), .value = g_string_new("") };
    const char *end = *text + length;

    attribute.type = find_type(g_strstrip(attribute.written_type));
    if (*end == '=')
        end = read_value(&attribute, end + 1);
    *text = *end ? end + 1 : NULL;
    return attribute;
}

static void add_attribute(GStrvBuilder *list, const Attribute *attribute)
{
    g_autofree char *text = g_strconcat(attribute->type, "=", attribute->value->str, NULL);

    g_strv_builder_add(list, text);
}

static bool check_rule_attribute(const Attribute *attribute, GError **error)
{
    if (!*attribute->value->str)
        return config_error(
            error,
            "\"%.40s\" is not TYPE=value, as in CN=name,O=Site; write a comma or a plus in a value as \\, or \\+",
            attribute->written_type);
    if (!attribute->type)
        return config_error(error,
                            "\"%.40s\" is not an attribute such as CN, O, OU, C, DC, UID or EMAIL",
                            attribute->written_type);
    if (attribute->unescaped)
        return config_error(error,
                            "put commas between attributes, and write a %c in a value as \\%c",
                            attribute->unescaped, attribute->unescaped);
    if (attribute->binary)
        return config_error(error,
                            "the value of %s is not UTF-8 text; write a # at its start as \\#",
                            attribute->written_type);
    return true;
}

char **dn_parse_rule(const char *text, GError **error)
{
    g_autoptr(GStrvBuilder) list = g_strv_builder_new();

    while (text) {
        g_auto(Attribute) attribute = read_attribute(&text);

        if (!check_rule_attribute(&attribute, error))
            return NULL;
        add_attribute(list, &attribute);
    }
    return g_strv_builder_end(list);
}

char **dn_parse_name(const char *text)
{
    g_autoptr(GStrvBuilder) list = g_strv_builder_new();

    while (text) {
        g_auto(Attribute) attribute = read_attribute(&text);

        if (attribute.type && attribute.binary)
            return NULL;
        if (attribute.type)
            add_attribute(list, &attribute);
    }
    return g_strv_builder_end(list);
}
