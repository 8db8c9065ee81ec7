// SPDX-License-Identifier: GPL-2.0-or-later
/* The PSK for a probe. With no kernel to name one, it is chosen from the keyrings. */
#include "ctl/probe.h"
#include "kernel/keyring.h"

#include <keyutils.h>
#include <string.h>

#define MAX_LISTED 5

typedef struct {
    const char *wanted;
    GArray *serials;
    GString *list; /* of the first few, for a message */
} Search;

/* An identity is "NVMe0R01 HOST-NQN SUBSYSTEM-NQN", and in version 1 a digest. */
static bool is_wanted(const char *wanted, int32_t serial, const char *identity)
{
    g_auto(GStrv) words = g_strsplit(identity, " ", 4);
    char *end;

    return !wanted || g_str_equal(wanted, identity) ||
           (g_strv_length(words) >= 3 && g_str_equal(wanted, words[2])) ||
           (g_ascii_strtoll(wanted, &end, 0) == serial && !*end);
}

static void consider(Search *search, int32_t serial)
{
    g_autofree char *description = NULL;
    g_auto(GStrv) fields = NULL; /* type, uid, gid, permissions, name */

    for (unsigned i = 0; i < search->serials->len; i++) {
        if (g_array_index(search->serials, int32_t, i) == serial)
            return;
    }
    if (keyctl_describe_alloc(serial, &description) < 0)
        return;
    fields = g_strsplit(description, ";", 5);
    if (g_strv_length(fields) < 5 || !g_str_equal(fields[0], "psk") ||
        !is_wanted(search->wanted, serial, fields[4]))
        return;
    g_array_append_val(search->serials, serial);
    if (search->serials->len <= MAX_LISTED)
        g_string_append_printf(search->list, "; %d is \"%s\"", serial, fields[4]);
}

static void search_keyring(Search *search, int32_t keyring)
{
    g_autofree int32_t *serials = NULL;
    int size = keyring ? keyctl_read_alloc(keyring, (void **)&serials) : 0;

    for (int i = 0; i < size / (int)sizeof(*serials); i++)
        consider(search, serials[i]);
}

static bool take(Probe *probe, const Search *search, GError **error)
{
    if (search->serials->len == 0)
        return fail(
            error, CAUSE_PSK_UNKNOWN,
            "no keyring that this user can read holds a PSK%s%s; load one with nvme check-tls-key --insert",
            search->wanted ? " for " : "", search->wanted ? search->wanted : "");
    if (search->serials->len > 1)
        return fail(error, CAUSE_PSK_UNKNOWN, "choose one of %u PSKs with --psk%s",
                    search->serials->len, search->list->str);
    probe->psk = keyring_read(g_array_index(search->serials, int32_t, 0), PSK_MAX,
                              &probe->psk_identity, error);
    return probe->psk &&
           (strlen(probe->psk_identity) < PSK_IDENTITY_SIZE ||
            fail(error, CAUSE_NO_CREDENTIALS, "the PSK's name is over the limit of %d bytes",
                 PSK_IDENTITY_SIZE - 1));
}

bool probe_find_psk(Probe *probe, const char *wanted, GError **error)
{
    g_autoptr(GArray) serials = g_array_new(false, false, sizeof(int32_t));
    g_autoptr(GString) list = g_string_new("");
    Search search = { wanted, serials, list };
    Keyrings *keyrings = keyrings_new();
    bool found;

    search_keyring(&search, keyrings_get(keyrings, KEYRING_NVME));
    for (char **name = probe->snapshot->config->keyrings; *name; name++)
        search_keyring(&search, keyrings_get(keyrings, *name));
    found = take(probe, &search, error);
    keyrings_free(keyrings);
    return found;
}
