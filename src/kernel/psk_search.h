// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the PSK that a client names, in the keyrings that a server searches. */
#pragma once

#include "kernel/keyring.h"

/* It owns none of these. */
typedef struct {
    Keyrings *keyrings;
    char **configured; /* These are the names in [authenticate] keyrings. */
    int32_t keyring;   /* The consumer has named this one, unless it is 0. */
} PskSearch;

/*
 * Returns how many keyrings there are to try, and the serial of each. It is 0 for one that is
 * missing.
 */
unsigned psk_search_count(const PskSearch *search);
int32_t psk_search_keyring(const PskSearch *search, unsigned index);

/* Returns the serial of the PSK with @identity, or 0. */
int32_t psk_search_find(const PskSearch *search, const char *identity);

/* Returns whether there is any keyring to look in. */
bool psk_search_has_keyring(const PskSearch *search);
