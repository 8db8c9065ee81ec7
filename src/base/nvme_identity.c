// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/nvme_identity.h"

#include <string.h>

#define PREFIX "NVMe"

static bool is_printable_word(const char *word)
{
    for (const char *at = word; *at; at++) {
        if (!g_ascii_isgraph(*at))
            return false;
    }
    return *word != '\0';
}

/* @codes is the rest of the first word, as in "1R01". */
static bool is_well_formed(const char *codes, char **words)
{
    if (strlen(codes) != 4 || !strchr("01", codes[0]) || !strchr("RG", codes[1]) ||
        codes[2] != '0' || !strchr("12", codes[3]))
        return false;
    for (char **word = words; *word; word++) {
        if (!is_printable_word(*word))
            return false;
    }
    return g_strv_length(words) == (codes[0] == '0' ? 3 : 4);
}

NvmeIdentity nvme_identity_parse(const char *text)
{
    NvmeIdentity identity = { 0 };
    g_auto(GStrv) words = NULL;
    const char *codes;

    if (!g_str_has_prefix(text, PREFIX))
        return identity;
    words = g_strsplit(text, " ", 0);
    codes = words[0] + strlen(PREFIX);
    identity.is_well_formed = strlen(text) < PSK_IDENTITY_SIZE && is_well_formed(codes, words);
    identity.is_generated = codes[0] && codes[1] == 'G';
    identity.uses_sha384 = words[1] && strlen(codes) == 4 && g_str_equal(codes + 2, "02");
    identity.has_nqns = g_strv_length(words) >= 3;
    if (identity.has_nqns) {
        g_strlcpy(identity.host_nqn, words[1], sizeof(identity.host_nqn));
        g_strlcpy(identity.subsystem_nqn, words[2], sizeof(identity.subsystem_nqn));
    }
    return identity;
}
