// SPDX-License-Identifier: GPL-2.0-or-later
/* Holds the settings against the running kernel, and against the PSKs in its keyrings. */
#include "findings/findings.h"

#include "tls/session/ciphers.h"
#include "tls/session/padding.h"

#include <sys/utsname.h>
#include <unistd.h>

/* Returns the first section of @role that insists on the option, or NULL. */
static const Profile *expects_no_padding(const Config *config, Role role)
{
    for (unsigned i = 0; i < config->profiles->len; i++) {
        const Profile *profile = config->profiles->pdata[i];

        if (profile->role == role && profile->expect_no_padding == EXPECT_NO_PADDING_YES)
            return profile;
    }
    return NULL;
}

static void check_padding(const Config *config, GPtrArray *problems)
{
    const Profile *client = expects_no_padding(config, ROLE_CLIENT);
    const Profile *any = client ? client : expects_no_padding(config, ROLE_SERVER);
    struct utsname kernel;

    if (client)
        problems_add(
            problems, PROBLEM_NO_PADDING_ON_CLIENT,
            "%s: [%s] has tls.expect_no_padding = yes, with which an interrupted NFS request can make other I/O on the mount fail; remove it",
            config->path, client->section);
    if (any && uname(&kernel) == 0 && !padding_kernel_is_safe(kernel.release))
        problems_add(
            problems, PROBLEM_NO_PADDING_IGNORED,
            "%s: [%s] tls.expect_no_padding is ignored, since Linux %s may corrupt data with it",
            config->path, any->section, kernel.release);
}

/* No key says which peer it is for, so one section that can use it is enough. */
static bool role_allows_hash(const Config *config, Role role, gnutls_mac_algorithm_t hash)
{
    for (unsigned i = 0; i < config->profiles->len; i++) {
        const Profile *profile = config->profiles->pdata[i];

        if (profile->role == role && !profile->by_sni && ciphers_allow_psk(profile, hash, NULL))
            return true;
    }
    return false;
}

/* Returns the identity of a PSK in that keyring which goes with @hash, or NULL. */
static char *find_psk(Keyrings *keyrings, const char *name, gnutls_mac_algorithm_t hash)
{
    int32_t keyring = keyrings_get(keyrings, name);
    g_autoptr(GArray) keys = keyring ? keyring_list(keyring) : NULL;

    for (unsigned i = 0; keys && i < keys->len; i++) {
        g_autofree char *identity = keyring_key_name(g_array_index(keys, int32_t, i), "psk");

        if (identity && ciphers_psk_hash(identity) == hash)
            return g_steal_pointer(&identity);
    }
    return NULL;
}

static void check_psks(const Config *config, Keyrings *keyrings, Role role,
                       gnutls_mac_algorithm_t hash, GPtrArray *problems)
{
    g_autofree char *identity = NULL;
    g_autoptr(GError) error = NULL;

    if (role_allows_hash(config, role, hash))
        return;
    identity = find_psk(keyrings, KEYRING_NVME, hash);
    for (char **name = config->keyrings; !identity && *name; name++)
        identity = find_psk(keyrings, *name, hash);
    if (identity && !ciphers_allow_psk(config->profiles->pdata[role], hash, &error))
        problems_add(problems, PROBLEM_PSK_UNUSABLE, "%s: the loaded PSK \"%s\" cannot be used: %s",
                     config->path, identity, error->message);
}

/* A host that uses no PSK is not harmed if the keyrings are hidden. */
static void check_keyrings(const Config *config, Keyrings *keyrings, GPtrArray *problems)
{
    bool misses_one = false;

    if (!keyrings_are_hidden())
        return;
    if (!*config->keyrings)
        misses_one =
            access("/sys/module/nvme_tcp", F_OK) == 0 || access("/sys/module/nvmet_tcp", F_OK) == 0;
    for (char **name = config->keyrings; *name; name++)
        misses_one |= !keyrings_get(keyrings, *name);
    if (misses_one)
        problems_add(problems, PROBLEM_KEYRINGS_HIDDEN, KEYRINGS_HIDDEN);
}

void findings_add_host(const Config *config, Keyrings *keyrings, GPtrArray *problems)
{
    check_padding(config, problems);
    check_keyrings(config, keyrings, problems);
    for (Role role = 0; role < N_ROLES; role++) {
        check_psks(config, keyrings, role, GNUTLS_MAC_SHA256, problems);
        check_psks(config, keyrings, role, GNUTLS_MAC_SHA384, problems);
    }
}
