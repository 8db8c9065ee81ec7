// SPDX-License-Identifier: GPL-2.0-or-later
/* Splits the lines, and decodes the PSK interchange format of NVMe/TCP. */
#include "ctl/psk_file.h"

#include "base/handshake.h"
#include "base/nvme_identity.h"
#include "base/text.h"

#include <string.h>
#include <zlib.h>

#define KEY_PREFIX "NVMeTLSkey-1:"
#define BASE64_DIGITS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "+/="

/* The form is NVMeTLSkey-1:HH:BASE64: with two digits for the hash. A CRC-32 follows the key's
 * bytes. */
static Secret *decode(const char *text, GError **error)
{
    const char *digits = strchr(text + strlen(KEY_PREFIX), ':');
    size_t length = digits ? strspn(++digits, BASE64_DIGITS) : 0;
    g_autoptr(Secret) key = secret_new(NULL, length + 3);
    unsigned leftover = 0;
    uint32_t checksum;
    int state = 0;

    if (!digits || !g_str_equal(digits + length, ":"))
        return config_error_null(error, "the key is not in the form " KEY_PREFIX "01:BASE64:");
    key->size = g_base64_decode_step(digits, length, key->data, &state, &leftover);
    if (key->size != 32 + sizeof(checksum) && key->size != 48 + sizeof(checksum))
        return config_error_null(error, "the key has neither 32 nor 48 bytes");
    key->size -= sizeof(checksum);
    memcpy(&checksum, key->data + key->size, sizeof(checksum));
    if (GUINT32_FROM_LE(checksum) != crc32(0, key->data, (unsigned)key->size))
        return config_error_null(error, "the key's checksum is wrong, so it was not copied whole");
    return g_steal_pointer(&key);
}

/* The kernel wants one blank between the words. */
static char *identity_in(const char *line, GError **error)
{
    g_auto(GStrv) words = g_regex_split_simple("[ \t]+", line, G_REGEX_RAW, 0);
    g_autofree char *identity = g_strjoinv(" ", words);

    if (!*line)
        return config_error_null(
            error,
            "the key has no identity before it; load it with nvme check-tls-key --insert, and write this file with nvme tls-key --export");
    if (!nvme_identity_parse(identity).is_well_formed)
        return config_error_null(
            error,
            "the identity is not in the form NVMe0R01 HOSTNQN SUBNQN, or NVMe1R01 HOSTNQN SUBNQN DIGEST");
    return g_steal_pointer(&identity);
}

static bool parse_line(char *line, GHashTable *psks, GError **error)
{
    char *encoded = strstr(line, KEY_PREFIX);
    g_autoptr(Secret) key = encoded ? decode(encoded, error) : NULL;
    g_autofree char *identity = NULL;
    const Secret *earlier;

    if (!encoded)
        return config_error(error,
                            "expected an identity, and then a key that starts with " KEY_PREFIX);
    if (!key)
        return false;
    *encoded = '\0';
    identity = identity_in(g_strchomp(line), error);
    if (!identity)
        return false;
    earlier = g_hash_table_lookup(psks, identity);
    if (earlier && !secret_equal(earlier, key))
        return config_error(error, "an earlier line has another key for the same identity");
    g_hash_table_insert(psks, g_steal_pointer(&identity), g_steal_pointer(&key));
    return true;
}

bool psk_file_parse(const char *path, Secret *content, GHashTable *psks, GError **error)
{
    char *rest = text_of_file(path, (char *)content->data, content->size, error);

    if (!rest)
        return false;
    for (unsigned number = 1; rest; number++) {
        char *line = g_strstrip(strsep(&rest, "\n"));

        if (*line && *line != '#' && !parse_line(line, psks, error)) {
            g_prefix_error(error, "%s:%u: ", path, number);
            return false;
        }
    }
    return true;
}
