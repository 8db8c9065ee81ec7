// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Reads keys from the kernel's keyrings. To read one we must possess it, which capabilities do not
 * give, so the keyrings that we need are linked into our process keyring. No key's content is kept.
 */
#pragma once

#include "base/cause.h"
#include "base/secret.h"

#define KEYRING_NVME ".nvme"
#define KEYRING_NFS ".nfs"

/* This is the most that a key of type "user" holds. */
#define KEYRING_USER_KEY_MAX 32767

typedef struct Keyrings Keyrings;

Keyrings *keyrings_new(void);
void keyrings_free(Keyrings *keyrings);

/*
 * Lets go of all keyrings, those that the kernel linked for requests too, so that one that its
 * owner has removed dies. Call it only while no request could still need its own.
 */
void keyrings_release(Keyrings *keyrings);

/* Takes possession of the keyring with that name or serial. 0 if there is none yet. */
int32_t keyrings_get(Keyrings *keyrings, const char *name);

/* Returns whether a seccomp filter forbids keyctl(2), as container engines' do by default. */
bool keyrings_are_forbidden(void);

/*
 * Returns whether /proc/keys is masked, as in many containers, so that no keyring is found by its
 * name.
 */
bool keyrings_are_hidden(void);

#define KEYRINGS_HIDDEN                                                                            \
    "/proc/keys is masked, so no keyring can be found by its name; unmask it, or give the keyring's serial in [authenticate] keyrings"

/* Returns the key's content. @name, if given, receives its name. */
MUST_CHECK Secret *keyring_read(int32_t key, size_t limit, char **name, GError **error);

/* Returns the serials, as int32_t, of the keys directly in @keyring; none if it cannot be read. */
GArray *keyring_list(int32_t keyring);

/* Returns whether @key has been destroyed or revoked, or has expired. */
bool keyring_key_is_gone(int32_t key);

/* Returns the name of @key, or NULL unless it is of @type. The caller frees it. */
char *keyring_key_name(int32_t key, const char *type);

/* Returns the key of type "psk" in or below @keyring that is named exactly @identity, or 0. */
int32_t keyring_find_psk(int32_t keyring, const char *identity);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Keyrings, keyrings_free)
