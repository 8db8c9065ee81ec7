// SPDX-License-Identifier: GPL-2.0-or-later
#include "tunnel/settings.h"

#include "base/file.h"
#include "base/problems.h"
#include "config/ini.h"
#include "config/units.h"
#include "kdtls/uapi/kdtls.h"

#include <arpa/inet.h>
#include <gio/gio.h>

#define MAX_FILE_SIZE (4 * MIB)
#define MIN_MTU 68

static void peer_free(void *data)
{
    PeerSettings *peer = data;

    g_free(peer->name);
    g_free(peer->host);
    g_array_unref(peer->prefixes);
    g_free(peer);
}

TunnelSettings *settings_new(void)
{
    TunnelSettings *settings = g_new0(TunnelSettings, 1);

    settings->addresses = g_array_new(false, false, sizeof(struct kdtls_prefix));
    settings->probe_s = KDTLS_DEFAULT_PROBE_S;
    settings->renew_s = KDTLS_DEFAULT_RENEW_S;
    settings->adds_routes = true;
    settings->peers = g_ptr_array_new_with_free_func(peer_free);
    return settings;
}

void settings_free(TunnelSettings *settings)
{
    g_array_unref(settings->addresses);
    g_ptr_array_unref(settings->peers);
    g_free(settings);
}

char *prefix_text(const struct kdtls_prefix *prefix)
{
    char text[INET6_ADDRSTRLEN];

    inet_ntop(prefix->version == 4 ? AF_INET : AF_INET6, prefix->address, text, sizeof(text));
    return g_strdup_printf("%s/%u", text, prefix->len);
}

static struct kdtls_prefix without_host_bits(struct kdtls_prefix prefix)
{
    for (unsigned bit = prefix.len; bit < 8 * sizeof(prefix.address); bit++)
        prefix.address[bit / 8] &= (uint8_t)~(0x80U >> bit % 8);
    return prefix;
}

bool prefix_contains(const struct kdtls_prefix *prefix, const void *address)
{
    struct kdtls_prefix other = { .version = prefix->version, .len = prefix->len };

    memcpy(other.address, address, prefix->version == 4 ? 4 : 16);
    other = without_host_bits(other);
    return memcmp(prefix, &other, sizeof(other)) == 0;
}

static bool parse_number(const char *text, uint32_t least, uint32_t most, uint32_t *number,
                         GError **error)
{
    bool is_hex = g_str_has_prefix(text, "0x");
    guint64 value;

    if (!g_ascii_string_to_unsigned(is_hex ? text + 2 : text, is_hex ? 16 : 10, least, most, &value,
                                    NULL))
        return config_error(error, "\"%.60s\" is not a number from %u to %u%s", text, least, most,
                            ini_hint(text));
    *number = (uint32_t)value;
    return true;
}

static bool parse_interval(const char *text, uint32_t *interval_s, GError **error)
{
    int64_t seconds;

    if (!units_parse_seconds(text, &seconds, error))
        return false;
    if (seconds < 1 || seconds > (int64_t)KDTLS_MAX_INTERVAL_S)
        return config_error(error, "it must be from 1 second to 7 days");
    *interval_s = (uint32_t)seconds;
    return true;
}

static bool parse_prefix(const char *text, struct kdtls_prefix *prefix, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text, "/", 2);
    bool is_ipv6 = strchr(text, ':');
    uint32_t length = is_ipv6 ? 128 : 32;

    *prefix = (struct kdtls_prefix){ .version = is_ipv6 ? 6 : 4 };
    if (inet_pton(is_ipv6 ? AF_INET6 : AF_INET, parts[0], prefix->address) != 1 ||
        (parts[1] && !parse_number(parts[1], 0, length, &length, NULL)))
        return config_error(error, "\"%.60s\" is not an address such as 10.9.0.2 or 10.9.0.0/24%s",
                            text, ini_hint(text));
    prefix->len = (uint8_t)length;
    return true;
}

/* Someone who allows 10.9.0.2/24 may mean the host or the network, so that is refused. */
static bool check_is_network(const struct kdtls_prefix *prefix, const char *text, GError **error)
{
    struct kdtls_prefix network = without_host_bits(*prefix);
    g_autofree char *network_text = prefix_text(&network);

    if (memcmp(prefix, &network, sizeof(network)) != 0)
        return config_error(error, "write %.*s for that one address, or %s for its whole network",
                            (int)strcspn(text, "/"), text, network_text);
    return true;
}

static bool add_prefixes(GArray *prefixes, const char *text, bool are_networks, GError **error)
{
    g_auto(GStrv) words = ini_words(text);

    for (char **word = words; *word; word++) {
        struct kdtls_prefix prefix;

        if (!parse_prefix(*word, &prefix, error) ||
            (are_networks && !check_is_network(&prefix, *word, error)))
            return false;
        g_array_append_val(prefixes, prefix);
    }
    return true;
}

static PeerSettings *add_peer(TunnelSettings *settings, const char *name)
{
    PeerSettings *peer = g_new0(PeerSettings, 1);

    peer->name = g_strdup(name);
    peer->prefixes = g_array_new(false, false, sizeof(struct kdtls_prefix));
    g_ptr_array_add(settings->peers, peer);
    return peer;
}

/* tlshd writes a subject with no blanks around its separators, and other tools add some. */
static bool add_accepted_peer(TunnelSettings *settings, const char *subject, GError **error)
{
    g_autoptr(GRegex) blanks =
        g_regex_new("(?:^(?:subject=)?|(?<!\\\\) *([,+])) *([\\w.]+) *= *", 0, 0, NULL);
    g_autofree char *plain = g_regex_replace(blanks, subject, -1, 0, "\\1\\2=", 0, NULL);

    if (!strpbrk(subject, "=:") || *ini_hint(subject))
        return config_error(
            error, "\"%.60s\" is not the subject of a certificate, such as CN=host.example.com%s",
            subject, ini_hint(subject));
    if (strlen(plain) > KDTLS_MAX_NAME)
        return config_error(error, "a subject can have at most %d bytes", KDTLS_MAX_NAME);
    add_peer(settings, plain);
    return true;
}

static bool add_connected_peer(TunnelSettings *settings, const char *text, GError **error)
{
    g_autoptr(GSocketConnectable) parsed = g_network_address_parse(text, DEFAULT_TUNNEL_PORT, NULL);
    PeerSettings *peer;

    if (!parsed || strpbrk(text, " \t") || *ini_hint(text))
        return config_error(error, "\"%.60s\" is not HOST or HOST:PORT%s", text, ini_hint(text));
    peer = add_peer(settings, g_network_address_get_hostname(G_NETWORK_ADDRESS(parsed)));
    peer->host = g_strdup(peer->name);
    peer->port = g_network_address_get_port(G_NETWORK_ADDRESS(parsed));
    return true;
}

static bool is_peer_key(const char *key)
{
    return g_strv_contains((const char *[]){ "allow", "name", "port", NULL }, key);
}

static bool set_peer_key(PeerSettings *peer, const char *key, const char *value, GError **error)
{
    if (g_str_equal(key, "allow"))
        return add_prefixes(peer->prefixes, value, true, error);
    if (!peer->host)
        return config_error(error, "this is only for a peer that we connect to");
    if (g_str_equal(key, "port"))
        return parse_number(value, 1, UINT16_MAX, &peer->port, error);
    g_free(peer->name);
    peer->name = g_strdup(value);
    return true;
}

static bool set_tunnel_key(TunnelSettings *settings, const char *key, const char *value,
                           GError **error)
{
    if (g_str_equal(key, "address"))
        return add_prefixes(settings->addresses, value, false, error);
    if (g_str_equal(key, "listen"))
        return parse_number(value, 1, UINT16_MAX, &settings->listen_port, error);
    if (g_str_equal(key, "mtu"))
        return parse_number(value, MIN_MTU, KDTLS_MAX_RECORD - 1, &settings->mtu, error);
    if (g_str_equal(key, "mark"))
        return parse_number(value, 0, UINT32_MAX, &settings->mark, error);
    if (g_str_equal(key, "probe"))
        return parse_interval(value, &settings->probe_s, error);
    if (g_str_equal(key, "renew"))
        return parse_interval(value, &settings->renew_s, error);
    if (g_str_equal(key, "renew-packets"))
        return parse_number(value, 0, UINT32_MAX, &settings->renew_packets, error);
    if (!g_str_equal(key, "routes"))
        return config_error(error, "there is no such key; see kdtls-tunnel(8)%s", ini_hint(key));
    settings->adds_routes = g_ascii_strcasecmp(value, "yes") == 0;
    if (settings->adds_routes || g_ascii_strcasecmp(value, "no") == 0)
        return true;
    return config_error(error, "it must be yes or no");
}

bool settings_set(TunnelSettings *settings, const char *key, const char *value, GError **error)
{
    GPtrArray *peers = settings->peers;

    if (!*value)
        return config_error(error, "it needs a value");
    if (g_str_equal(key, "accept"))
        return add_accepted_peer(settings, value, error);
    if (g_str_equal(key, "connect"))
        return add_connected_peer(settings, value, error);
    if (!is_peer_key(key))
        return set_tunnel_key(settings, key, value, error);
    if (peers->len == 0)
        return config_error(error, "it must follow the --accept or --connect that it belongs to");
    return set_peer_key(peers->pdata[peers->len - 1], key, value, error);
}

static bool read_heading(TunnelSettings *settings, const char *heading, GError **error)
{
    size_t length = strcspn(heading, " \t");
    g_autofree char *kind = g_strndup(heading, length);
    g_autofree char *name = ini_plain_value(heading + length + strspn(heading + length, " \t"));

    if (g_str_equal(heading, "tunnel"))
        return true;
    if (!g_str_equal(kind, "accept") && !g_str_equal(kind, "connect"))
        return config_error(error, "a section is [tunnel], [accept SUBJECT] or [connect HOST]%s",
                            ini_hint(heading));
    return settings_set(settings, kind, name, error);
}

static bool read_key(TunnelSettings *settings, const IniEntry *entry, GError **error)
{
    g_autofree char *value = ini_plain_value(entry->value);
    bool in_tunnel = g_str_equal(entry->section, "tunnel");

    if (g_str_equal(entry->key, "accept") || g_str_equal(entry->key, "connect"))
        return config_error(error, "write it as a section: [%s %.60s]", entry->key, value);
    if (in_tunnel && is_peer_key(entry->key))
        return config_error(
            error, "it belongs in a peer's section%s",
            g_str_equal(entry->key, "port") ? "; the port to listen on is \"listen\"" : "");
    if (!in_tunnel && !is_peer_key(entry->key))
        return config_error(error, "a peer's keys are allow, name and port%s",
                            ini_hint(entry->key));
    return settings_set(settings, entry->key, value, error);
}

bool settings_read_file(TunnelSettings *settings, const char *path, GError **error)
{
    g_autoptr(Stamps) stamps = stamps_new();
    g_autoptr(Secret) text = file_read(path, MAX_FILE_SIZE, stamps, error);
    g_autoptr(GPtrArray) entries = ini_new();
    g_autoptr(GPtrArray) problems = problems_new();

    if (!text)
        return false;
    ini_parse(entries, path, (const char *)text->data, text->size, problems);
    if (problems->len > 0)
        return config_error(error, "%s", problems_first_error(problems));
    for (unsigned i = 0; i < entries->len; i++) {
        const IniEntry *entry = entries->pdata[i];

        if (entry->key ? !read_key(settings, entry, error)
                       : !read_heading(settings, entry->section, error)) {
            g_prefix_error(error, "%s:%u: %.60s: ", path, entry->line,
                           entry->key ? entry->key : entry->section);
            return false;
        }
    }
    return true;
}

/* @owners maps the text of each prefix so far to its peer. */
static bool check_peer(const PeerSettings *peer, GHashTable *owners, GError **error)
{
    if (peer->prefixes->len == 0)
        return config_error(
            error, "the peer %s needs \"allow\": the inner addresses that are its own", peer->name);
    if (peer->prefixes->len > KDTLS_MAX_PREFIXES)
        return config_error(error, "the peer %s has more than %d prefixes", peer->name,
                            KDTLS_MAX_PREFIXES);
    for (unsigned i = 0; i < peer->prefixes->len; i++) {
        g_autofree char *text = prefix_text(&g_array_index(peer->prefixes, struct kdtls_prefix, i));
        const PeerSettings *owner = g_hash_table_lookup(owners, text);

        if (owner && owner != peer)
            return config_error(error, "%s is allowed to both %s and %s", text, owner->name,
                                peer->name);
        g_hash_table_insert(owners, g_steal_pointer(&text), (void *)peer);
    }
    return true;
}

bool settings_finish(TunnelSettings *settings, GError **error)
{
    g_autoptr(GHashTable) owners = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);

    if (settings->peers->len > KDTLS_MAX_PEERS)
        return config_error(error, "a tunnel can have at most %d peers", KDTLS_MAX_PEERS);
    if (settings->peers->len == 0 && settings->addresses->len == 0 && !settings->listen_port)
        return config_error(error, "the tunnel has no address and no peer");
    for (unsigned i = 0; i < settings->peers->len; i++) {
        PeerSettings *peer = settings->peers->pdata[i];

        if (!g_hash_table_add(names, peer->name))
            return config_error(error, "the peer %s is given twice", peer->name);
        if (!check_peer(peer, owners, error))
            return false;
        if (!peer->host && !settings->listen_port)
            settings->listen_port = DEFAULT_TUNNEL_PORT;
    }
    return true;
}
