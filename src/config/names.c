// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * This file has the syntax of DNS names, address ranges, URIs and digests, for headings and rules
 * alike.
 */
#include "config/names.h"

#include "base/text.h"

#include <string.h>

#define NAME_MAX_BYTES 253
#define LABEL_MAX_BYTES 63
#define TAG_NAME_MAX_BYTES 255
#define IPV4_PREFIX_BITS 96
#define DIGEST_BYTES ((size_t)32)
#define DIGEST_BASE64_DIGITS 43

#define HEX_DIGITS G_CSET_DIGITS "abcdefABCDEF"
#define ALPHANUMERIC G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS

static bool consists_of(const char *text, const char *characters)
{
    return *text && text[strspn(text, characters)] == '\0';
}

bool name_is_tag(const char *text)
{
    return consists_of(text, ALPHANUMERIC "-_") && strlen(text) <= TAG_NAME_MAX_BYTES;
}

char *name_canonical(const char *text)
{
    size_t size = strlen(text) - g_str_has_suffix(text, ".");
    g_autofree char *name = g_ascii_strdown(text, (gssize)size);
    const char *label = name + (g_str_has_prefix(name, "*.") ? 2 : 0);

    for (; size <= NAME_MAX_BYTES; label++) {
        size_t length = strspn(label, ALPHANUMERIC "-_");

        label += length;
        if (length == 0 || length > LABEL_MAX_BYTES || (*label && *label != '.'))
            break;
        if (!*label)
            return g_steal_pointer(&name);
    }
    return NULL;
}

char *name_parse(const char *text, GError **error)
{
    g_autofree char *name = name_canonical(text);
    const char *dot = name ? strrchr(name, '.') : NULL;

    if (!g_str_is_ascii(text))
        return config_error_null(
            error, "\"%.80s\" is not ASCII; write such a name in its xn-- form", text);
    if (!name || consists_of(dot ? dot + 1 : name, G_CSET_DIGITS))
        return config_error_null(
            error, "\"%.80s\" is not a DNS name such as a.example.com or *.example.com", text);
    return g_steal_pointer(&name);
}

bool name_add_keys(GPtrArray *keys, const char *text)
{
    char *name = name_canonical(text);

    if (!name)
        return false;
    g_ptr_array_add(keys, name);
    if (*name == '*')
        name += 2;
    for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.'))
        g_ptr_array_add(keys, g_strconcat("*", dot, NULL));
    return true;
}

static Address masked(Address address, unsigned bits)
{
    for (unsigned bit = bits; bit < NETWORK_MAX_BITS; bit++)
        address.ip.s6_addr[bit / 8] &= (uint8_t)~(0x80U >> bit % 8);
    return address;
}

/* No DNS name has a slash, so names and networks can share an index. */
static char *network_key(const Address *address, unsigned bits)
{
    Address network = masked(*address, bits);

    return g_strdup_printf("%s/%u", address_host(&network).text, bits);
}

char *network_parse(const char *text, PrefixLengths *lengths, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text, "/", 2);
    unsigned skipped = strchr(text, ':') ? 0 : IPV4_PREFIX_BITS;
    guint64 length = NETWORK_MAX_BITS - skipped;
    Address address, network;

    if (!parts[0] || strchr(text, '%') || !address_parse(&address, parts[0]) ||
        (parts[1] && !g_ascii_string_to_unsigned(parts[1], 10, 0, length, &length, NULL)))
        return config_error_null(
            error, "\"%.80s\" is not an address or a range such as 192.0.2.0/24 or fd00::/64",
            text);
    network = masked(address, (unsigned)length + skipped);
    if (!IN6_ARE_ADDR_EQUAL(&network.ip, &address.ip))
        return config_error_null(error, "%s could mean one host or a range; write %s or %s/%u",
                                 text, parts[0], address_host(&network).text, (unsigned)length);
    lengths->used[length + skipped] = true;
    return network_key(&address, (unsigned)length + skipped);
}

void network_add_keys(GPtrArray *keys, const Address *address, const PrefixLengths *lengths)
{
    /* ::/0 does not hold the IPv4 addresses, although they are stored inside it. */
    int widest = address_is_ipv4(address) ? IPV4_PREFIX_BITS : 0;

    for (int bits = NETWORK_MAX_BITS; bits >= widest; bits--) {
        if (lengths->used[bits])
            g_ptr_array_add(keys, network_key(address, (unsigned)bits));
    }
}

char *uri_canonical(const char *text)
{
    size_t folded = strspn(text, ALPHANUMERIC "+-.");
    g_autofree char *closed = g_strconcat(text, "/", NULL);
    char *uri;

    if (!g_ascii_isalpha(*text) || text[folded] != ':' || strstr(closed, "/./") ||
        strstr(closed, "/../") || !consists_of(text, ALPHANUMERIC "-._~:/?#[]@!$&'()*+,;=%"))
        return NULL;
    if (g_str_has_prefix(text + folded, "://"))
        folded += 3 + strcspn(text + folded + 3, "/?#");
    uri = g_strdup(text);
    for (size_t i = 0; i < folded; i++)
        uri[i] = g_ascii_tolower(uri[i]);
    return uri;
}

/* Skips the label that openssl, curl and certtool print before a digest. */
static const char *skip_digest_label(const char *text)
{
    static const char *const labels[] = { "sha256 fingerprint=", "sha256//",
                                          "pin-sha256:", "sha256:" };

    for (size_t i = 0; i < G_N_ELEMENTS(labels); i++) {
        if (g_ascii_strncasecmp(text, labels[i], strlen(labels[i])) == 0)
            return text + strlen(labels[i]);
    }
    return text;
}

char *digest_parse(const char *text, GError **error)
{
    const char *value = skip_digest_label(text);
    size_t base64_digits = strspn(value, ALPHANUMERIC "+/");
    g_autoptr(GString) hex = g_string_new(value);

    if (base64_digits == DIGEST_BASE64_DIGITS && g_str_equal(value + base64_digits, "=")) {
        size_t size;
        g_autofree uint8_t *bytes = g_base64_decode(value, &size);

        return text_hex(bytes, size);
    }
    if (hex->len < 3 * DIGEST_BYTES) {
        g_string_replace(hex, ":", "", 0);
        g_string_replace(hex, " ", "", 0);
    }
    if (hex->len != 2 * DIGEST_BYTES || !consists_of(hex->str, HEX_DIGITS))
        return config_error_null(
            error, "\"%.100s\" is not a SHA-256 digest, of 64 hexadecimal or 44 base64 digits",
            text);
    return g_ascii_strdown(hex->str, -1);
}

bool url_check(const char *url, GError **error)
{
    g_autoptr(GUri) parsed =
        g_uri_parse(url, G_URI_FLAGS_PARSE_RELAXED | G_URI_FLAGS_ENCODED, NULL);
    const char *scheme = parsed ? g_uri_get_scheme(parsed) : "";
    const char *host = parsed ? g_uri_get_host(parsed) : NULL;

    if ((!g_str_equal(scheme, "http") && !g_str_equal(scheme, "https")) || !host || !*host)
        return config_error(error, "is not one URL that starts with http:// or https://");
    if (strstr(url, " http") || strstr(url, ",http") || strstr(url, ";http"))
        return config_error(error, "takes one URL on a line");
    if (g_uri_get_userinfo(parsed))
        return config_error(error,
                            "must not hold a user or a password, since URLs appear in the log");
    if (strlen(url) > URL_MAX_BYTES)
        return config_error(error, "is over the limit of %d bytes", URL_MAX_BYTES);
    return true;
}
