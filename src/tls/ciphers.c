// SPDX-License-Identifier: GPL-2.0-or-later
#include "tls/ciphers.h"

#include "creds/x509.h"

#include <string.h>

G_DEFINE_AUTO_CLEANUP_FREE_FUNC(gnutls_priority_t, gnutls_priority_deinit, NULL)

/* In order of preference. Network cards offload only AES-GCM. */
static const gnutls_cipher_algorithm_t ciphers[N_CIPHERS] = {
    [CIPHER_AES_128_GCM] = GNUTLS_CIPHER_AES_128_GCM,
    [CIPHER_AES_256_GCM] = GNUTLS_CIPHER_AES_256_GCM,
    [CIPHER_CHACHA20_POLY1305] = GNUTLS_CIPHER_CHACHA20_POLY1305,
    [CIPHER_AES_128_CCM] = GNUTLS_CIPHER_AES_128_CCM,
};

/* In order of preference, by GnuTLS's names. A hybrid is allowed wherever its classical half is. */
static const struct {
    const char *name;
    const char *classical;
} groups[] = {
    { "X25519-MLKEM768", "X25519" },
    { "SECP256R1-MLKEM768", "SECP256R1" },
    { "SECP384R1-MLKEM1024", "SECP384R1" },
    { "X25519", NULL },
    { "SECP256R1", NULL },
    { "SECP384R1", NULL },
    { "SECP521R1", NULL },
    { "X448", NULL },
    { "FFDHE2048", NULL },
    { "FFDHE3072", NULL },
    { "FFDHE4096", NULL },
    { "FFDHE6144", NULL },
    { "FFDHE8192", NULL },
};

static bool listed(gnutls_priority_t priority,
                   int (*get_list)(gnutls_priority_t, const unsigned **), unsigned wanted)
{
    const unsigned *list;
    int count = get_list(priority, &list);

    for (int i = 0; i < count; i++) {
        if (list[i] == wanted)
            return true;
    }
    return false;
}

static bool group_is_built_in(const char *name)
{
    for (const gnutls_group_t *group = gnutls_group_list(); *group; group++) {
        if (g_ascii_strcasecmp(gnutls_group_get_name(*group), name) == 0)
            return true;
    }
    return false;
}

static void append_ciphers(GString *text, gnutls_priority_t system)
{
    g_string_append(text, ":-CIPHER-ALL");
    for (size_t i = 0; i < N_CIPHERS; i++) {
        if (listed(system, gnutls_priority_cipher_list, ciphers[i]))
            g_string_append_printf(text, ":+%s", gnutls_cipher_get_name(ciphers[i]));
    }
}

static void append_groups(GString *text, gnutls_priority_t system, bool hybrids)
{
    g_string_append(text, ":-GROUP-ALL");
    for (size_t i = 0; i < G_N_ELEMENTS(groups); i++) {
        const char *classical = groups[i].classical ? groups[i].classical : groups[i].name;

        if ((hybrids || !groups[i].classical) && group_is_built_in(groups[i].name) &&
            listed(system, gnutls_priority_group_list, gnutls_group_get_id(classical)))
            g_string_append_printf(text, ":+GROUP-%s", groups[i].name);
    }
}

gnutls_priority_t ciphers_priority_new(const Profile *profile, const Terms *terms, GError **error)
{
    g_autoptr(GString) text = g_string_new("-VERS-ALL:+VERS-TLS1.3:%SERVER_PRECEDENCE");
    g_auto(gnutls_priority_t) system = NULL;
    gnutls_priority_t priority;
    int result = gnutls_priority_init(&system, NULL, NULL);

    if (!x509_check(result, CAUSE_NO_COMMON_ALGORITHM, "the system's crypto policy", error))
        return NULL;
    append_ciphers(text, system);
    append_groups(text, system, !terms->datagram);
    if (terms->mode == MODE_PSK)
        g_string_append(text, ":-KX-ALL:+ECDHE-PSK:+DHE-PSK:+PSK");

    result = gnutls_priority_init2(&priority, text->str, NULL, GNUTLS_PRIORITY_INIT_DEF_APPEND);
    if (!x509_check(result, CAUSE_NO_COMMON_ALGORITHM,
                    "the system's crypto policy leaves nothing that the kernel can use", error))
        return NULL;
    return priority;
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
    /* "NVMe", the version, R or G, then 01 for SHA-256 or 02 for SHA-384. */
    bool sha384 = g_str_has_prefix(identity, "NVMe") && strlen(identity) > 8 &&
                  g_str_has_prefix(identity + 6, "02 ");

    return sha384 ? GNUTLS_MAC_SHA384 : GNUTLS_MAC_SHA256;
}
