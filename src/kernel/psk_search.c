// SPDX-License-Identifier: GPL-2.0-or-later
/* Tries the consumer's keyring or .nvme, and then the configured ones. */
#include "kernel/psk_search.h"

/* A consumer that names its keyring is not served from .nvme too. 6.12 never tells us the name. */
int32_t psk_search_find(const PskSearch *search, const char *identity)
{
    int32_t keyring =
        search->keyring ? search->keyring : keyrings_get(search->keyrings, KEYRING_NVME);
    int32_t key = keyring ? keyring_find_psk(keyring, identity) : 0;

    for (char **name = search->configured; !key && *name; name++) {
        keyring = keyrings_get(search->keyrings, *name);
        key = keyring ? keyring_find_psk(keyring, identity) : 0;
    }
    return key;
}

bool psk_search_has_keyring(const PskSearch *search)
{
    bool found = search->keyring || keyrings_get(search->keyrings, KEYRING_NVME);

    for (char **name = search->configured; !found && *name; name++)
        found = keyrings_get(search->keyrings, *name);
    return found;
}
