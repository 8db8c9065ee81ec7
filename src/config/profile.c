// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes and frees a profile. build.c fills in its settings. */
#include "config/profile.h"

Profile *profile_new(const char *section, Role role, const Profile *parent)
{
    Profile *profile = g_new0(Profile, 1);

    profile->section = g_strdup(section);
    profile->role = role;
    profile->parent = parent;
    profile->settings = g_hash_table_new(NULL, NULL);
    profile->repeated = g_ptr_array_new();
    return profile;
}

void profile_free(Profile *profile)
{
    g_free(profile->section);
    g_hash_table_unref(profile->settings);
    g_free(profile->truststore);
    g_strfreev(profile->crls);
    g_strfreev(profile->crl_urls);
    g_free(profile->ocsp_url);
    g_ptr_array_unref(profile->repeated);
    for (int kind = 0; kind < N_IDENTITIES; kind++) {
        g_free(profile->certificate[kind]);
        g_free(profile->private_key[kind]);
    }
    g_free(profile->alpn);
    g_free(profile->name);
    rules_free(profile->allow);
    rules_free(profile->deny);
    rules_free(profile->pins);
    g_free(profile);
}
