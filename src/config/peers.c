// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads the heading of a peer section, and files its profile under each host that it names. */
#include "config/peers.h"

#include <string.h>

#define MAX_WORDS 64 /* This limit is for one heading. */
#define ANY_HOST ""
#define ANY_PORT 0
#define SNI "sni" /* In a key, this stands in the place of the role. */

struct Peers {
    GHashTable *profiles; /* This maps "role port host" to a Profile. */
    PrefixLengths lengths;
};

Peers *peers_new(void)
{
    Peers *peers = g_new0(Peers, 1);

    peers->profiles = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return peers;
}

void peers_free(Peers *peers)
{
    g_hash_table_unref(peers->profiles);
    g_free(peers);
}

static char *make_key(const char *role, unsigned port, const char *host)
{
    return g_strdup_printf("%s %u %s", role, port, host);
}

static Profile *lookup(const Peers *peers, const char *role, unsigned port, const char *host)
{
    g_autofree char *key = make_key(role, port, host);

    return g_hash_table_lookup(peers->profiles, key);
}

static bool parse_port(const char *word, unsigned *port, GError **error)
{
    guint64 number;

    if (*port != ANY_PORT || !word ||
        !g_ascii_string_to_unsigned(word, 10, 1, 65535, &number, NULL))
        return config_error(error, "a heading takes \"port\" once, with a number from 1 to 65535");
    *port = (unsigned)number;
    return true;
}

static bool add_host(Peers *peers, const Profile *profile, const char *word, GPtrArray *hosts,
                     GError **error)
{
    const char *colon = strchr(word, ':');
    bool is_network = strpbrk(word, ":/") || !word[strspn(word, G_CSET_DIGITS ".")];
    char *host;

    if (colon && !strchr(colon + 1, ':'))
        return config_error(error, "write a port as a word of its own, as in \"port 2049\"");
    if (g_ascii_strcasecmp(word, SNI) == 0 || (is_network && profile->by_sni))
        return config_error(
            error, "\"sni\" comes right after authenticate.server, and only names follow it");
    if (!is_network && profile->role == ROLE_SERVER && !profile->by_sni)
        return config_error(
            error,
            "\"%.80s\" is not an address, and a server knows its clients by address alone; use \"sni NAME\" to choose a certificate, or allow.dns to let a name in",
            word);
    host = is_network ? network_parse(word, &peers->lengths, error) : name_parse(word, error);
    if (host)
        g_ptr_array_add(hosts, host);
    return host != NULL;
}

static bool claim(Peers *peers, Profile *profile, unsigned port, const char *host, GError **error)
{
    const char *role = profile->by_sni ? SNI : role_name(profile->role);
    const Profile *rival = lookup(peers, role, port, host);

    if (rival && rival != profile)
        return config_error(error, "[%s] names the same peer; only one of the two could apply",
                            rival->section);
    g_hash_table_insert(peers->profiles, make_key(role, port, host), profile);
    return true;
}

bool peers_add(Peers *peers, Profile *profile, char **selectors, GError **error)
{
    g_autoptr(GPtrArray) hosts = g_ptr_array_new_with_free_func(g_free);
    unsigned port = ANY_PORT;

    if (g_strv_length(selectors) > MAX_WORDS)
        return config_error(error, "the heading is over the limit of %d words", MAX_WORDS);
    profile->by_sni = profile->role == ROLE_SERVER && g_ascii_strcasecmp(*selectors, SNI) == 0;
    for (char **word = selectors + profile->by_sni; *word; word++) {
        bool is_port = g_ascii_strcasecmp(*word, "port") == 0;

        if (is_port ? !parse_port(*++word, &port, error)
                    : !add_host(peers, profile, *word, hosts, error))
            return false;
    }
    if (profile->by_sni && (port != ANY_PORT || hosts->len == 0))
        return config_error(error, "\"sni\" takes one or more names, and no port");
    if (hosts->len == 0)
        g_ptr_array_add(hosts, g_strdup(ANY_HOST));
    for (unsigned i = 0; i < hosts->len; i++) {
        if (!claim(peers, profile, port, hosts->pdata[i], error))
            return false;
    }
    return true;
}

void peers_match(const Peers *peers, const HandshakeParams *params, GPtrArray *profiles)
{
    const unsigned ports[] = { params->role == ROLE_CLIENT ? params->peer.port : params->local.port,
                               ANY_PORT };
    g_autoptr(GPtrArray) hosts = NULL;

    if (g_hash_table_size(peers->profiles) == 0)
        return;
    hosts = g_ptr_array_new_with_free_func(g_free);
    name_add_keys(hosts, params->peer_name);
    network_add_keys(hosts, &params->peer, &peers->lengths);
    g_ptr_array_add(hosts, g_strdup(ANY_HOST));
    for (unsigned i = 0; i < hosts->len; i++) {
        for (size_t p = 0; p < G_N_ELEMENTS(ports); p++) {
            Profile *profile = lookup(peers, role_name(params->role), ports[p], hosts->pdata[i]);

            if (profile)
                g_ptr_array_add(profiles, profile);
        }
    }
}

const Profile *peers_match_sni(const Peers *peers, const char *server_name)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    const Profile *profile = NULL;

    name_add_keys(names, server_name);
    for (unsigned i = 0; !profile && i < names->len; i++)
        profile = lookup(peers, SNI, ANY_PORT, names->pdata[i]);
    return profile;
}
