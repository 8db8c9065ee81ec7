// SPDX-License-Identifier: GPL-2.0-or-later
/* Names the keys, and makes the calls on the keyring. */
#include "nfstlskey/store.h"

#include "kernel/keyring.h"

#include <errno.h>
#include <keyutils.h>
#include <string.h>
#include <unistd.h>

#define PREFIX "nfs:x509:"
#define CERTIFICATE ":cert"
#define PRIVATE_KEY ":privkey"
#define PERMISSIONS (KEY_POS_ALL | KEY_USR_VIEW | KEY_USR_SEARCH)

int32_t store_open(GError **error)
{
    g_autoptr(Keyrings) keyrings = keyrings_new();
    int32_t keyring = keyrings_get(keyrings, KEYRING_NFS);

    /* The keyring comes with the module. Whether that has loaded shows below. */
    if (!keyring && geteuid() == 0 &&
        g_spawn_command_line_sync("/sbin/modprobe -q nfs", NULL, NULL, NULL, NULL))
        keyring = keyrings_get(keyrings, KEYRING_NFS);
    if (keyring)
        return keyring;
    if (geteuid() != 0)
        return config_error(error, "only root can use the " KEYRING_NFS " keyring");
    if (keyrings_are_hidden())
        return config_error(error,
                            "/proc/keys is masked, so the " KEYRING_NFS " keyring cannot be found");
    return config_error(
        error, "this kernel has no " KEYRING_NFS
               " keyring, which came with Linux 6.17; name the certificate in tlshd.conf instead");
}

static int32_t find_key(int32_t keyring, const char *id, const char *suffix)
{
    g_autofree char *name = g_strconcat(PREFIX, id, suffix, NULL);
    long key = keyctl_search(keyring, "user", name, 0);

    return key > 0 ? (int32_t)key : 0;
}

KeyPair store_find(int32_t keyring, const char *id)
{
    return (KeyPair){ find_key(keyring, id, CERTIFICATE), find_key(keyring, id, PRIVATE_KEY) };
}

static char *id_of(int32_t key)
{
    g_autofree char *name = keyring_key_name(key, "user");
    const char *id, *suffix;

    if (!name || !g_str_has_prefix(name, PREFIX))
        return NULL;
    id = name + strlen(PREFIX);
    suffix = id + strcspn(id, ":");
    if (suffix == id || (!g_str_equal(suffix, CERTIFICATE) && !g_str_equal(suffix, PRIVATE_KEY)))
        return NULL;
    return g_strndup(id, (size_t)(suffix - id));
}

static int compare_ids(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

GPtrArray *store_list(int32_t keyring)
{
    g_autoptr(GArray) keys = keyring_list(keyring);
    GPtrArray *ids = g_ptr_array_new_with_free_func(g_free);

    for (unsigned i = 0; i < keys->len; i++) {
        g_autofree char *id = id_of(g_array_index(keys, int32_t, i));

        if (id && !g_ptr_array_find_with_equal_func(ids, id, g_str_equal, NULL))
            g_ptr_array_add(ids, g_steal_pointer(&id));
    }
    g_ptr_array_sort(ids, compare_ids);
    return ids;
}

static bool add_one(int32_t keyring, const char *id, const char *suffix, const Secret *content,
                    int32_t *key, GError **error)
{
    g_autofree char *name = g_strconcat(PREFIX, id, suffix, NULL);
    int32_t added = add_key("user", name, content->data, content->size, keyring);

    *key = MAX(added, 0);
    if (added > 0 && keyctl_setperm(added, PERMISSIONS) == 0)
        return true;
    return fail_errno(error, errno, name);
}

bool store_add(int32_t keyring, const char *id, const Secret *chain, const Secret *key,
               KeyPair *added, GError **error)
{
    *added = (KeyPair){ 0 };
    if (add_one(keyring, id, CERTIFICATE, chain, &added->certificate, error) &&
        add_one(keyring, id, PRIVATE_KEY, key, &added->private_key, error))
        return true;
    if (!store_remove(keyring, *added, NULL))
        g_prefix_error(error, "a part of %s is left in the keyring; the first error was: ", id);
    return false;
}

static bool update_one(int32_t key, const Secret *content, GError **error)
{
    if (keyctl_update(key, content->data, content->size) != 0)
        return fail_errno(error, errno, "cannot update a key");
    return true;
}

/*
 * The two keys cannot change at once, and a handshake may come in between. So the first holds both
 * chains for that moment, and tlshd picks the one that goes with the private key that it finds.
 */
bool store_update(KeyPair pair, const Secret *chain, const Secret *key, GError **error)
{
    g_autoptr(Secret) old = keyring_read(pair.certificate, KEYRING_USER_KEY_MAX, NULL, error);
    g_autoptr(Secret) both = NULL;

    if (!old)
        return false;
    both = secret_new(NULL, old->size + chain->size);
    memcpy(mempcpy(both->data, old->data, old->size), chain->data, chain->size);
    if (!update_one(pair.certificate, both->size <= KEYRING_USER_KEY_MAX ? both : chain, error))
        return false;
    if (update_one(pair.private_key, key, error))
        return update_one(pair.certificate, chain, error);
    update_one(pair.certificate, old, NULL);
    return false;
}

static bool unlink_one(int32_t keyring, int32_t key, GError **error)
{
    if (!key || keyctl_unlink(key, keyring) == 0)
        return true;
    return fail_errno(error, errno, "cannot remove a key");
}

bool store_remove(int32_t keyring, KeyPair pair, GError **error)
{
    return unlink_one(keyring, pair.private_key, error) &&
           unlink_one(keyring, pair.certificate, error);
}
