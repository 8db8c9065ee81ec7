// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Stores client identities in the kernel's .nfs keyring. Each is two keys of type "user", which are
 * named nfs:x509:ID:cert and nfs:x509:ID:privkey and hold DER. ktls-utils uses the same names.
 */
#pragma once

#include "base/cause.h"
#include "base/secret.h"

/* A serial is 0 for a key that does not exist. */
typedef struct {
    int32_t certificate, private_key;
} KeyPair;

/* Finds the keyring and takes possession of it. Returns its serial, or 0. */
MUST_CHECK int32_t store_open(GError **error);

KeyPair store_find(int32_t keyring, const char *id);

/* Returns the ids of all identities that have at least one key, in order. */
GPtrArray *store_list(int32_t keyring);

/* Neither key may exist. After a failure, neither does. */
MUST_CHECK bool store_add(int32_t keyring, const char *id, const Secret *chain, const Secret *key,
                          KeyPair *added, GError **error);

/*
 * Replaces what both keys hold, and keeps their serials. After a failure they hold what they did.
 */
MUST_CHECK bool store_update(KeyPair pair, const Secret *chain, const Secret *key, GError **error);

MUST_CHECK bool store_remove(int32_t keyring, KeyPair pair, GError **error);
