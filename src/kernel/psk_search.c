// SPDX-License-Identifier: GPL-2.0-or-later
/* Tries the consumer's keyring or .nvme, and then the configured ones. */
#include "kernel/psk_search.h"

unsigned psk_search_count(const PskSearch *search)
{
    return 1 + g_strv_length(search->configured);
}

/* A consumer that names its keyring is not served from .nvme too. 6.12 never tells us the name. */
int32_t psk_search_keyring(const PskSearch *search, unsigned index)
{
    if (index > 0)
        return keyrings_get(search->keyrings, search->configured[index - 1]);
    return search->keyring ? search->keyring : keyrings_get(search->keyrings, KEYRING_NVME);
}

int32_t psk_search_find(const PskSearch *search, const char *identity)
{
    for (unsigned i = 0; i < psk_search_count(search); i++) {
        int32_t keyring = psk_search_keyring(search, i);
        int32_t key = keyring ? keyring_find_psk(keyring, identity) : 0;

        if (key)
            return key;
    }
    return 0;
}

bool psk_search_has_keyring(const PskSearch *search)
{
    for (unsigned i = 0; i < psk_search_count(search); i++) {
        if (psk_search_keyring(search, i))
            return true;
    }
    return false;
}
