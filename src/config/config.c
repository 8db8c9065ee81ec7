// SPDX-License-Identifier: GPL-2.0-or-later
/* Frees a configuration, and finds the profile for a handshake in it. */
#include "config/config.h"

#include <string.h>

static void config_clear(void *data)
{
    Config *config = data;

    g_free(config->path);
    g_strfreev(config->keyrings);
    g_strfreev(config->namespaces);
    g_free(config->tags_directory);
    g_strfreev(config->dane_resolvers);
    g_free(config->dane_trust_anchor);
    g_free(config->fetch_socket);
    g_free(config->fetch_directory);
    g_hash_table_unref(config->settings);
    peers_free(config->peers);
    g_hash_table_unref(config->by_section);
    g_ptr_array_unref(config->profiles);
    g_ptr_array_unref(config->entries);
}

Config *config_ref(Config *config)
{
    return g_rc_box_acquire(config);
}

void config_unref(Config *config)
{
    g_rc_box_release_full(config, config_clear);
}

const Profile *config_find_profile(const Config *config, const char *section)
{
    return g_hash_table_lookup(config->by_section, section);
}

GPtrArray *config_matches(const Config *config, const HandshakeParams *params)
{
    GPtrArray *profiles = g_ptr_array_new();

    peers_match(config->peers, params, profiles);
    g_ptr_array_add(profiles, config->profiles->pdata[params->role]);
    return profiles;
}

const Profile *config_profile(const Config *config, const HandshakeParams *params)
{
    g_autoptr(GPtrArray) profiles = config_matches(config, params);

    return profiles->pdata[0];
}

const Profile *config_identity_profile(const Config *config, const HandshakeParams *params,
                                       const char *server_name)
{
    const Profile *chosen =
        params->role == ROLE_SERVER ? peers_match_sni(config->peers, server_name) : NULL;

    return chosen ? chosen : config_profile(config, params);
}

bool config_profile_is_possible(const Config *config, const HandshakeParams *params,
                                const Profile *profile)
{
    if (profile->by_sni)
        return params->role == ROLE_SERVER;
    return profile == config_profile(config, params);
}

bool config_needs_fetch(const Config *config)
{
    for (unsigned i = 0; i < config->profiles->len; i++) {
        const Profile *profile = config->profiles->pdata[i];

        if (profile->crl_urls || profile->ocsp != OCSP_OFF)
            return true;
    }
    return config->dane != DANE_OFF;
}

static void add_tag_rules(GPtrArray *rules, const RuleSet *set)
{
    for (unsigned i = 0; i < rules_count(set); i++) {
        if (rules_get(set, i)->kind == RULE_TAG)
            g_ptr_array_add(rules, (void *)rules_get(set, i));
    }
}

GPtrArray *config_tag_rules(const Config *config)
{
    GPtrArray *rules = g_ptr_array_new();

    for (unsigned i = 0; i < config->profiles->len; i++) {
        const Profile *profile = config->profiles->pdata[i];

        add_tag_rules(rules, profile->allow);
        add_tag_rules(rules, profile->deny);
    }
    return rules;
}
