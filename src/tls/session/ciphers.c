// SPDX-License-Identifier: GPL-2.0-or-later
/* Builds GnuTLS's priority strings from a profile and the system's crypto policy. */
#include "tls/session/ciphers.h"

#include "base/nvme_identity.h"
#include "tls/session/system_priority.h"

#include <string.h>

static const gnutls_cipher_algorithm_t ciphers[N_CIPHERS] = {
    [CIPHER_AES_128_GCM] = GNUTLS_CIPHER_AES_128_GCM,
    [CIPHER_AES_256_GCM] = GNUTLS_CIPHER_AES_256_GCM,
    [CIPHER_CHACHA20_POLY1305] = GNUTLS_CIPHER_CHACHA20_POLY1305,
    [CIPHER_AES_128_CCM] = GNUTLS_CIPHER_AES_128_CCM,
};

/*
 * These are GnuTLS's names. The system's policy allows a hybrid wherever it allows its classical
 * half.
 */
static const struct {
    const char *name;
    const char *classical;
} groups[N_GROUPS] = {
    [GROUP_X25519_MLKEM768] = { "X25519-MLKEM768", "X25519" },
    [GROUP_SECP256R1_MLKEM768] = { "SECP256R1-MLKEM768", "SECP256R1" },
    [GROUP_SECP384R1_MLKEM1024] = { "SECP384R1-MLKEM1024", "SECP384R1" },
    [GROUP_X25519] = { "X25519", NULL },
    [GROUP_SECP256R1] = { "SECP256R1", NULL },
    [GROUP_SECP384R1] = { "SECP384R1", NULL },
    [GROUP_SECP521R1] = { "SECP521R1", NULL },
    [GROUP_X448] = { "X448", NULL },
    [GROUP_FFDHE2048] = { "FFDHE2048", NULL },
    [GROUP_FFDHE3072] = { "FFDHE3072", NULL },
    [GROUP_FFDHE4096] = { "FFDHE4096", NULL },
    [GROUP_FFDHE6144] = { "FFDHE6144", NULL },
    [GROUP_FFDHE8192] = { "FFDHE8192", NULL },
};

static void choose(SuiteOrder *chosen, AlgorithmSet *left, Cipher cipher)
{
    if (algorithms_have(*left, cipher) && system_priority_has_cipher(ciphers[cipher]))
        chosen->first[chosen->count++] = cipher;
    *left &= ~(1U << cipher);
}

SuiteOrder ciphers_choose_suites(const Profile *profile, Mode mode)
{
    gnutls_priority_t system = system_priority_get(NULL);
    AlgorithmSet left = profile->suites;
    SuiteOrder chosen = { 0 };
    const unsigned *list;
    int count = system ? gnutls_priority_cipher_list(system, &list) : 0;
    Cipher cipher;

    for (unsigned i = 0; i < profile->suite_order.count; i++)
        choose(&chosen, &left, profile->suite_order.first[i]);
    /* The usual PSK rules out AES-256, and systems put ChaCha20 next, which NVMe does not name. */
    if (mode == MODE_PSK)
        choose(&chosen, &left, CIPHER_AES_128_GCM);
    for (int i = 0; i < count; i++) {
        if (ciphers_from_gnutls(list[i], &cipher))
            choose(&chosen, &left, cipher);
    }
    return chosen;
}

bool ciphers_allow_group(const Profile *profile, Group group)
{
    const char *classical = groups[group].classical ? groups[group].classical : groups[group].name;

    return algorithms_have(profile->groups, group) &&
           system_priority_has_group(gnutls_group_get_id(classical));
}

static bool group_is_built_in(const char *name)
{
    for (const gnutls_group_t *group = gnutls_group_list(); *group; group++) {
        if (g_ascii_strcasecmp(gnutls_group_get_name(*group), name) == 0)
            return true;
    }
    return false;
}

static bool append_ciphers(GString *text, const Profile *profile, Mode mode, GError **error)
{
    SuiteOrder chosen = ciphers_choose_suites(profile, mode);

    g_string_append(text, ":-CIPHER-ALL");
    for (unsigned i = 0; i < chosen.count; i++)
        g_string_append_printf(text, ":+%s", gnutls_cipher_get_name(ciphers[chosen.first[i]]));
    if (chosen.count <= 0)
        return fail(error, CAUSE_NO_COMMON_ALGORITHM,
                    "[%s] tls.suites leaves none that the system's crypto policy allows",
                    profile->section);
    return true;
}

/* Returns whether there are any. */
static bool append_groups(GString *text, const Profile *profile, bool hybrids)
{
    size_t empty = g_string_append(text, ":-GROUP-ALL")->len;

    for (Group i = 0; i < N_GROUPS; i++) {
        if ((hybrids || !groups[i].classical) && group_is_built_in(groups[i].name) &&
            ciphers_allow_group(profile, i))
            g_string_append_printf(text, ":+GROUP-%s", groups[i].name);
    }
    return text->len > empty;
}

static bool append_exchanges(GString *text, const Profile *profile, const HandshakeParams *params,
                             GError **error)
{
    bool has_groups = append_groups(text, profile, !params->datagram);
    bool psk_only = params->mode == MODE_PSK && profile->psk_only_exchange;

    if (params->mode == MODE_PSK)
        g_string_append_printf(text, ":-KX-ALL%s%s", has_groups ? ":+ECDHE-PSK:+DHE-PSK" : "",
                               psk_only ? ":+PSK" : "");
    if (has_groups || psk_only)
        return true;
    return fail(error, CAUSE_NO_COMMON_ALGORITHM,
                "[%s] tls.groups leaves none that GnuTLS has and the system's crypto policy allows",
                profile->section);
}

static bool key_type_is_built_in(gnutls_pk_algorithm_t type)
{
    for (const gnutls_pk_algorithm_t *known = gnutls_pk_list(); *known; known++) {
        if (*known == type)
            return true;
    }
    return false;
}

/* GnuTLS offers to verify ML-DSA even where it was built without, and a peer would take it up. */
static void forbid_missing_signatures(GString *text, gnutls_priority_t system)
{
    const unsigned *list;
    int count = gnutls_priority_sign_list(system, &list);

    for (int i = 0; i < count; i++) {
        if (!key_type_is_built_in(gnutls_sign_get_pk_algorithm(list[i])))
            g_string_append_printf(text, ":-SIGN-%s", gnutls_sign_get_name(list[i]));
    }
}

/* Takes away what kdtls lacks, and what TLS 1.3 has no need to be told to avoid. */
static void append_dtls12(GString *text, Mode mode)
{
    g_string_append(text, ":-VERS-ALL:+VERS-DTLS1.2:-AES-128-CCM:-SIGN-RSA-SHA1:-SIGN-ECDSA-SHA1");
    if (mode != MODE_PSK)
        g_string_append(text, ":-KX-ALL:+ECDHE-ECDSA:+ECDHE-RSA");
}

gnutls_priority_t ciphers_priority_new(const Profile *profile, const HandshakeParams *params,
                                       GError **error)
{
    g_autoptr(GString) text = g_string_new("-VERS-ALL:+VERS-TLS1.3:%SERVER_PRECEDENCE");
    gnutls_priority_t system = system_priority_get(error);

    if (!system || !append_ciphers(text, profile, params->mode, error) ||
        !append_exchanges(text, profile, params, error))
        return NULL;
    if (params->datagram)
        append_dtls12(text, params->mode);

    /* Without this a client would offer to resume with no key exchange. */
    if (params->mode != MODE_PSK && !params->datagram && params->role == ROLE_CLIENT &&
        profile->resumption)
        g_string_append(text, ":+ECDHE-PSK");
    forbid_missing_signatures(text, system);
    return system_priority_new(text->str, error);
}

const char *ciphers_group_name(Group group)
{
    return groups[group].name;
}

bool ciphers_prefer_hybrid(gnutls_priority_t priority)
{
    const unsigned *list;

    return gnutls_priority_group_list(priority, &list) > 0 &&
           strstr(gnutls_group_get_name((gnutls_group_t)list[0]), "MLKEM");
}

bool ciphers_from_gnutls(gnutls_cipher_algorithm_t algorithm, Cipher *cipher)
{
    for (*cipher = 0; *cipher < N_CIPHERS; ++*cipher) {
        if (ciphers[*cipher] == algorithm)
            return true;
    }
    return false;
}

gnutls_mac_algorithm_t ciphers_psk_hash(const char *identity)
{
    return nvme_identity_parse(identity).uses_sha384 ? GNUTLS_MAC_SHA384 : GNUTLS_MAC_SHA256;
}

bool ciphers_allow_psk(const Profile *profile, gnutls_mac_algorithm_t hash, GError **error)
{
    const AlgorithmSet with_sha384 = 1U << CIPHER_AES_256_GCM;
    bool sha384 = HAVE_PSK_HASH_CHOICE && hash == GNUTLS_MAC_SHA384;

    if (profile->suites & (sha384 ? with_sha384 : ~with_sha384))
        return true;
    return fail(error, CAUSE_NO_COMMON_ALGORITHM,
                "[%s] tls.suites has no suite with %s, which %s; add %s", profile->section,
                sha384 ? "SHA-384" : "SHA-256",
                HAVE_PSK_HASH_CHOICE ? "this PSK needs" : "this host's GnuTLS needs for any PSK",
                algorithm_suites[sha384 ? CIPHER_AES_256_GCM : CIPHER_AES_128_GCM].name);
}

bool ciphers_still_allow(const Profile *profile, const char *suite, const char *group,
                         GError **error)
{
    /* The names of DTLS 1.2's suites have these in them too. */
    static const char *const in_name[N_CIPHERS] = {
        [CIPHER_AES_128_GCM] = "AES_128_GCM",
        [CIPHER_AES_256_GCM] = "AES_256_GCM",
        [CIPHER_CHACHA20_POLY1305] = "CHACHA20_POLY1305",
        [CIPHER_AES_128_CCM] = "AES_128_CCM",
    };

    for (Cipher i = 0; i < N_CIPHERS; i++) {
        if (!algorithms_have(profile->suites, i) && strstr(suite, in_name[i]))
            return fail(error, CAUSE_NO_COMMON_ALGORITHM,
                        "it uses %s, which [%s] tls.suites forbids", suite, profile->section);
    }
    /* The suites of DTLS 1.2 name their key exchange. */
    if (!*group && !profile->psk_only_exchange && *suite && !strstr(suite, "DHE"))
        return fail(
            error, CAUSE_NO_COMMON_ALGORITHM,
            "it was made with no key exchange, which [%s] allows only with tls.psk_only_exchange = yes",
            profile->section);
    for (Group i = 0; i < N_GROUPS; i++) {
        if (!algorithms_have(profile->groups, i) && g_str_equal(group, groups[i].name))
            return fail(error, CAUSE_NO_COMMON_ALGORITHM,
                        "it uses %s, which [%s] tls.groups forbids", group, profile->section);
    }
    return true;
}
