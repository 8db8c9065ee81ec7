// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/probe/psk.h"

#include "base/nvme_identity.h"
#include "kernel/psk_search.h"

#include <string.h>

#define MAX_LISTED 5

typedef struct {
    const char *wanted;
    GArray *serials;
    GString *list; /* This lists the first few, for a message. */
} PskChoice;

/* --psk takes a whole identity, a subsystem's NQN or a key's serial. */
static bool is_wanted(const char *wanted, int32_t serial, const char *identity)
{
    NvmeIdentity nvme = nvme_identity_parse(identity);
    char *end;

    if (!wanted || g_str_equal(wanted, identity))
        return true;
    if (nvme.has_nqns && g_str_equal(wanted, nvme.subsystem_nqn))
        return true;
    return g_ascii_strtoll(wanted, &end, 0) == serial && !*end;
}

static void consider(PskChoice *search, int32_t serial)
{
    g_autofree char *identity = keyring_key_name(serial, "psk");

    for (unsigned i = 0; i < search->serials->len; i++) {
        if (g_array_index(search->serials, int32_t, i) == serial)
            return;
    }
    if (!identity || !is_wanted(search->wanted, serial, identity))
        return;
    g_array_append_val(search->serials, serial);
    if (search->serials->len <= MAX_LISTED)
        g_string_append_printf(search->list, "; %d is \"%s\"", serial, identity);
}

static void search_keyring(PskChoice *search, int32_t keyring)
{
    g_autoptr(GArray) keys = keyring ? keyring_list(keyring) : NULL;

    for (unsigned i = 0; keys && i < keys->len; i++)
        consider(search, g_array_index(keys, int32_t, i));
}

static bool take(Probe *probe, const PskChoice *search, GError **error)
{
    if (search->serials->len == 0 && keyrings_are_hidden())
        return config_error(error, "found no PSK; " KEYRINGS_HIDDEN);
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
    if (!probe->psk)
        return false;
    if (strlen(probe->psk_identity) >= PSK_IDENTITY_SIZE)
        return config_error(error, "the PSK's name is over the limit of %d bytes",
                            PSK_IDENTITY_SIZE - 1);
    return true;
}

bool probe_find_psk(Probe *probe, const char *wanted, GError **error)
{
    g_autoptr(GArray) serials = g_array_new(false, false, sizeof(int32_t));
    g_autoptr(GString) list = g_string_new("");
    PskChoice search = { wanted, serials, list };
    g_autoptr(Keyrings) keyrings = keyrings_new();
    PskSearch where = { keyrings, probe->snapshot->config->keyrings, 0 };

    for (unsigned i = 0; i < psk_search_count(&where); i++)
        search_keyring(&search, psk_search_keyring(&where, i));
    return take(probe, &search, error);
}
