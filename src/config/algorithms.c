// SPDX-License-Identifier: GPL-2.0-or-later
/* This file has the names of suites and groups, and the parsers of the settings that list them. */
#include "config/algorithms.h"

#include "config/ini.h"

const Algorithm algorithm_suites[N_CIPHERS] = {
    [CIPHER_AES_128_GCM] = { "TLS_AES_128_GCM_SHA256", 0x1301 },
    [CIPHER_AES_256_GCM] = { "TLS_AES_256_GCM_SHA384", 0x1302 },
    [CIPHER_CHACHA20_POLY1305] = { "TLS_CHACHA20_POLY1305_SHA256", 0x1303 },
    [CIPHER_AES_128_CCM] = { "TLS_AES_128_CCM_SHA256", 0x1304 },
};

const Algorithm algorithm_groups[N_GROUPS] = {
    [GROUP_X25519_MLKEM768] = { "X25519MLKEM768", 0x11ec },
    [GROUP_SECP256R1_MLKEM768] = { "SecP256r1MLKEM768", 0x11eb },
    [GROUP_SECP384R1_MLKEM1024] = { "SecP384r1MLKEM1024", 0x11ed },
    [GROUP_X25519] = { "x25519", 29 },
    [GROUP_SECP256R1] = { "secp256r1", 23 },
    [GROUP_SECP384R1] = { "secp384r1", 24 },
    [GROUP_SECP521R1] = { "secp521r1", 25 },
    [GROUP_X448] = { "x448", 30 },
    [GROUP_FFDHE2048] = { "ffdhe2048", 256 },
    [GROUP_FFDHE3072] = { "ffdhe3072", 257 },
    [GROUP_FFDHE4096] = { "ffdhe4096", 258 },
    [GROUP_FFDHE6144] = { "ffdhe6144", 259 },
    [GROUP_FFDHE8192] = { "ffdhe8192", 260 },
};

static bool find(const Algorithm *table, unsigned count, const char *name, unsigned *found,
                 GError **error)
{
    g_autoptr(GString) known = g_string_new("");

    for (unsigned i = 0; i < count; i++) {
        if (g_ascii_strcasecmp(table[i].name, name) == 0) {
            *found = i;
            return true;
        }
        g_string_append_printf(known, " %s", table[i].name);
    }
    return config_error(error, "\"%.80s\" is unknown; the choices are%s", name, known->str);
}

/* OpenSSL's lists have colons. */
static char **split(char *list)
{
    return ini_words(g_strdelimit(list, ":", ' '));
}

static bool parse_set(const Algorithm *table, unsigned count, const char *value, AlgorithmSet *set,
                      GError **error)
{
    g_autofree char *plain = ini_plain_value(value);
    g_auto(GStrv) words = split(plain);
    AlgorithmSet all = (1U << count) - 1, named = 0;
    bool removing = words[0] && *words[0] == '-';

    *set = all;
    if (g_ascii_strcasecmp(plain, "all") == 0)
        return true;
    for (char **word = words; *word; word++) {
        unsigned found = 0;

        if ((**word == '-') != removing)
            return config_error(
                error,
                "either list the names to use, or put a - before each name to leave out; do not mix the two");
        if (!find(table, count, *word + removing, &found, error))
            return false;
        named |= 1U << found;
    }
    *set = removing ? all & ~named : named;
    if (!*set)
        return config_error(error, "leaves none to use");
    return true;
}

bool algorithms_parse_suites(const char *value, void *set, GError **error)
{
    return parse_set(algorithm_suites, N_CIPHERS, value, set, error);
}

bool algorithms_parse_groups(const char *value, void *set, GError **error)
{
    g_autofree char *plain = ini_plain_value(value);

    if (g_ascii_strcasecmp(plain, "none") != 0)
        return parse_set(algorithm_groups, N_GROUPS, value, set, error);
    *(AlgorithmSet *)set = 0;
    return true;
}

bool algorithms_parse_order(const char *value, void *field, GError **error)
{
    g_autofree char *plain = ini_plain_value(value);
    g_auto(GStrv) words = split(plain);
    SuiteOrder *order = field;
    AlgorithmSet named = 0;

    *order = (SuiteOrder){ 0 };
    if (g_ascii_strcasecmp(plain, "system") == 0)
        return true;
    for (char **word = words; *word; word++) {
        unsigned found = 0;

        if (!find(algorithm_suites, N_CIPHERS, *word, &found, error))
            return false;
        if (!algorithms_have(named, found))
            order->first[order->count++] = found;
        named |= 1U << found;
    }
    if (!named)
        return config_error(error, "list some suites, or write system");
    return true;
}
