// SPDX-License-Identifier: GPL-2.0-or-later
#include "kernel/keyring.h"

#include "base/log.h"

#include <errno.h>
#include <keyutils.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#define MAX_NESTING 6 /* The kernel searches no deeper. */

/* A name has at most 4095 bytes. Asking for the size first would have it formatted twice. */
#define DESCRIPTION_MAX (4096 + 128)

struct Keyrings {
    GHashTable *linked; /* This maps name to serial. */
    GHashTable *warned; /* These are the names that a warning has been logged for. */
};

/*
 * What the administrator makes has default permissions, which serve only a possessor. That holds
 * for the link that the kernel makes on ACCEPT too, so this one must always be in place.
 */
static void possess_user_keyring(void)
{
    keyctl_link(KEY_SPEC_USER_KEYRING, KEY_SPEC_PROCESS_KEYRING);
}

Keyrings *keyrings_new(void)
{
    Keyrings *keyrings = g_new0(Keyrings, 1);

    keyrings->linked = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    keyrings->warned = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    possess_user_keyring();
    return keyrings;
}

void keyrings_free(Keyrings *keyrings)
{
    if (!keyrings)
        return;
    g_hash_table_unref(keyrings->linked);
    g_hash_table_unref(keyrings->warned);
    g_free(keyrings);
}

void keyrings_release(Keyrings *keyrings)
{
    if (keyctl_read(KEY_SPEC_PROCESS_KEYRING, NULL, 0) > (long)sizeof(key_serial_t)) {
        keyctl_clear(KEY_SPEC_PROCESS_KEYRING);
        possess_user_keyring();
    }
    g_hash_table_remove_all(keyrings->linked);
}

typedef struct {
    char *text;
    const char *type;
    uid_t owner;
    const char *name;
} KeyDescription;

static void description_clear(KeyDescription *description)
{
    g_free(description->text);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(KeyDescription, description_clear)

/* The kernel gives "type;uid;gid;permissions;name". It refuses for a revoked or expired key. */
static bool describe(key_serial_t key, KeyDescription *description)
{
    char *rest = description->text = g_malloc(DESCRIPTION_MAX);
    long size = keyctl_describe(key, description->text, DESCRIPTION_MAX);

    if (size <= 0 || size > DESCRIPTION_MAX)
        return false;
    description->type = strsep(&rest, ";");
    description->owner = rest ? (uid_t)strtoul(rest, NULL, 10) : (uid_t)-1;
    for (int field = 0; field < 3; field++)
        strsep(&rest, ";");
    description->name = rest;
    return rest != NULL;
}

/* Any user can make a keyring of any name without a dot, and fill it with PSKs of their own. */
static bool is_our_keyring(key_serial_t key, const char *name)
{
    g_auto(KeyDescription) description = { 0 };

    return describe(key, &description) && g_str_equal(description.type, "keyring") &&
           g_str_equal(description.name, name) &&
           (description.owner == 0 || description.owner == geteuid());
}

/* Kubernetes masks /proc/keys in every container that is not privileged. */
static const char *proc_keys(void)
{
    const char *path = g_getenv("TLSHD_PROC_KEYS");

    return path && *path ? path : "/proc/keys";
}

/* The kernel's own keyrings cannot be joined or searched for, only seen in /proc/keys. */
static key_serial_t find_by_name(const char *name)
{
    FILE *keys = fopen(proc_keys(), "re");
    key_serial_t found = 0;
    char *line = NULL;
    size_t size = 0;

    if (!keys)
        return 0;
    while (!found && getline(&line, &size, keys) > 0) {
        key_serial_t key = (key_serial_t)strtol(line, NULL, 16);

        if (strstr(line, " keyring ") && strstr(line, name) && is_our_keyring(key, name))
            found = key;
    }
    free(line);
    fclose(keys);
    return found;
}

bool keyrings_are_forbidden(void)
{
    return keyctl_get_keyring_ID(KEY_SPEC_THREAD_KEYRING, false) < 0 &&
           (errno == EPERM || errno == ENOSYS);
}

/* A mask is /dev/null, a node that cannot be opened, or a /proc without the file. */
bool keyrings_are_hidden(void)
{
    struct stat st;
    struct statfs fs;

    return stat(proc_keys(), &st) < 0 || !S_ISREG(st.st_mode) ||
           (statfs(proc_keys(), &fs) == 0 && fs.f_type != PROC_SUPER_MAGIC);
}

static key_serial_t resolve(const char *name)
{
    bool hex = g_str_has_prefix(name, "0x");
    guint64 serial;

    if (g_ascii_string_to_unsigned(hex ? name + 2 : name, hex ? 16 : 10, 1, INT32_MAX, &serial,
                                   NULL))
        return (key_serial_t)serial;
    return find_by_name(name);
}

int32_t keyrings_get(Keyrings *keyrings, const char *name)
{
    key_serial_t keyring = GPOINTER_TO_INT(g_hash_table_lookup(keyrings->linked, name));

    /* Loading a module again makes its keyring anew. */
    if (keyring && keyctl_describe(keyring, NULL, 0) > 0)
        return keyring;
    keyring = resolve(name);
    if (!keyring)
        return 0;
    if (keyctl_link(keyring, KEY_SPEC_PROCESS_KEYRING) < 0) {
        const char *why = g_strerror(errno);

        if (g_hash_table_add(keyrings->warned, g_strdup(name)))
            log_warning(
                "Cannot use the keyring %s: %s. Link it into root's user keyring (keyctl link %d @u), or let its owner link it (keyctl setperm).",
                name, why, keyring);
        return 0;
    }
    g_hash_table_insert(keyrings->linked, g_strdup(name), GINT_TO_POINTER(keyring));
    return keyring;
}

static Secret *unreadable(int32_t key, GError **error)
{
    int errnum = errno;

    g_set_error(error, CAUSE_ERROR, errnum == ENOMEM ? CAUSE_OVERLOAD : CAUSE_NO_CREDENTIALS,
                "cannot read key %d (%#x): %s%s", key, key, g_strerror(errnum),
                errnum != EACCES ? ""
                : keyrings_are_hidden()
                    ? "; " KEYRINGS_HIDDEN
                    : "; name the keyring that holds it in [authenticate] keyrings");
    return NULL;
}

Secret *keyring_read(int32_t key, size_t limit, char **name, GError **error)
{
    g_autoptr(Secret) content = secret_new(NULL, limit);
    g_auto(KeyDescription) description = { 0 };
    long size = keyctl_read(key, (char *)content->data, limit);

    if (size < 0 || (name && !describe(key, &description)))
        return unreadable(key, error);
    if (size == 0 || (size_t)size > limit) {
        g_set_error(error, CAUSE_ERROR, CAUSE_NO_CREDENTIALS,
                    "key %d (%#x) holds %ld bytes, not 1 to %zu", key, key, size, limit);
        return NULL;
    }
    if (name)
        *name = g_strdup(description.name);
    content->size = (size_t)size;
    return g_steal_pointer(&content);
}

GArray *keyring_list(int32_t keyring)
{
    GArray *keys = g_array_new(false, false, sizeof(int32_t));
    void *content = NULL;
    int size = keyctl_read_alloc(keyring, &content);

    if (size > 0)
        g_array_append_vals(keys, content, (unsigned)size / sizeof(int32_t));
    free(content);
    return keys;
}

bool keyring_key_is_gone(int32_t key)
{
    return keyctl_describe(key, NULL, 0) < 0 &&
           (errno == ENOKEY || errno == EKEYREVOKED || errno == EKEYEXPIRED);
}

char *keyring_key_name(int32_t key, const char *type)
{
    g_auto(KeyDescription) description = { 0 };

    if (describe(key, &description) && g_str_equal(description.type, type))
        return g_strdup(description.name);
    return NULL;
}

static bool is_psk(const KeyDescription *description, const char *identity)
{
    return g_str_equal(description->type, "psk") && g_str_equal(description->name, identity);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by @depth
static key_serial_t walk(key_serial_t keyring, const char *identity, int depth)
{
    g_autoptr(GArray) keys = keyring_list(keyring);
    key_serial_t found = 0;

    for (unsigned i = 0; !found && i < keys->len; i++) {
        key_serial_t key = g_array_index(keys, key_serial_t, i);
        g_auto(KeyDescription) description = { 0 };

        if (!describe(key, &description))
            continue;
        if (is_psk(&description, identity))
            found = key;
        else if (depth < MAX_NESTING && g_str_equal(description.type, "keyring"))
            found = walk(key, identity, depth + 1);
    }
    return found;
}

int32_t keyring_find_psk(int32_t keyring, const char *identity)
{
    key_serial_t key = (key_serial_t)keyctl_search(keyring, "psk", identity, 0);
    g_auto(KeyDescription) description = { 0 };

    if (key < 0)
        return 0;
    if (describe(key, &description) && is_psk(&description, identity))
        return key;
    /* The kernel matches a PSK by prefix, so a longer name can hide the one that we want. */
    return walk(keyring, identity, 0);
}
