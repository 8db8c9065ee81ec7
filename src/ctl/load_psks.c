// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * tlshdctl load-psks: makes the kernel's .nvme keyring follow a file of PSKs.
 *
 * "nvme tls-key --import" reads the same format, but cannot be run twice. It revokes and replaces
 * each key that is loaded already, and it never removes one. Here an unchanged key keeps its
 * serial.
 */
#include "base/file.h"
#include "base/handshake.h"
#include "ctl/command.h"
#include "ctl/output.h"
#include "ctl/psk_file.h"
#include "kernel/keyring.h"

#include <errno.h>
#include <keyutils.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define PSK_FILE SYSCONFDIR "/tlshd/psks"
#define CREDENTIAL "tlshd-psks"
#define MAX_FILE_BYTES (16 * MIB)

/* For each source, a file here lists the identities that were last loaded from it. */
#define RECORD_DIRECTORY "/run/tlshd-psks"

typedef struct {
    const char *name;
    GHashTable *psks; /* This is NULL if the source is absent. Its keys then stay as they are. */
} PskSource;

enum {
    SOURCE_FILE,
    SOURCE_CREDENTIAL,
    N_SOURCES
};

typedef struct {
    int32_t keyring;
    PskSource sources[N_SOURCES];
    unsigned added, replaced, unchanged, removed;
} PskLoad;

static void loading_clear(PskLoad *loading)
{
    for (size_t i = 0; i < N_SOURCES; i++)
        g_clear_pointer(&loading->sources[i].psks, g_hash_table_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PskLoad, loading_clear)

/* systemd guards a credential itself. */
static bool check_private(const char *path, GError **error)
{
    struct stat st;

    if (stat(path, &st) < 0 || (st.st_uid == 0 && !(st.st_mode & (S_IRWXG | S_IRWXO))))
        return true;
    return config_error(
        error, "%s: users other than root have access to it; run chown root and chmod 600 on it",
        path);
}

static bool read_source(PskSource *source, const char *path, GError **error)
{
    g_autoptr(Stamps) stamps = stamps_new();
    g_autoptr(Secret) content = NULL;

    if (!path || file_is_absent(path))
        return true;
    content = file_read(path, MAX_FILE_BYTES, stamps, error);
    source->psks =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)secret_free);
    return content && psk_file_parse(path, content, source->psks, error);
}

static bool read_sources(PskLoad *loading, GError **error)
{
    const char *directory = g_getenv("CREDENTIALS_DIRECTORY");
    g_autofree char *credential = directory ? g_build_filename(directory, CREDENTIAL, NULL) : NULL;

    if (!check_private(PSK_FILE, error) ||
        !read_source(&loading->sources[SOURCE_FILE], PSK_FILE, error) ||
        !read_source(&loading->sources[SOURCE_CREDENTIAL], credential, error))
        return false;
    if (loading->sources[SOURCE_FILE].psks || loading->sources[SOURCE_CREDENTIAL].psks)
        return true;
    return config_error(error,
                        "There is neither " PSK_FILE " nor the systemd credential " CREDENTIAL);
}

/* The systemd credential wins if both sources have the identity. */
static const Secret *find_wanted(const PskLoad *loading, const char *identity)
{
    for (size_t i = N_SOURCES; i-- > 0;) {
        const Secret *key = loading->sources[i].psks
                                ? g_hash_table_lookup(loading->sources[i].psks, identity)
                                : NULL;

        if (key)
            return key;
    }
    return NULL;
}

/* A new key takes the place of one with the same name in a single step. */
static bool load_one(PskLoad *loading, const char *identity, const Secret *key, GError **error)
{
    int32_t old = keyring_find_psk(loading->keyring, identity);
    g_autoptr(Secret) loaded = old ? keyring_read(old, PSK_MAX, NULL, NULL) : NULL;

    if (loaded && secret_equal(loaded, key)) {
        loading->unchanged++;
        return true;
    }
    if (add_key("psk", identity, key->data, key->size, loading->keyring) < 0)
        return fail_errno(error, errno, identity);
    loading->replaced += old != 0;
    loading->added += old == 0;
    return true;
}

static bool add_keys(PskLoad *loading, const PskSource *source, GError **error)
{
    GHashTableIter iter;
    void *identity, *key;

    g_hash_table_iter_init(&iter, source->psks);
    while (g_hash_table_iter_next(&iter, &identity, &key)) {
        const Secret *wanted = find_wanted(loading, identity);

        if (wanted && wanted == key && !load_one(loading, identity, wanted, error))
            return false;
    }
    return true;
}

/* A connection may hold on to its key, so that is revoked as well as unlinked. */
static bool remove_one(PskLoad *loading, const char *identity, GError **error)
{
    int32_t key = keyring_find_psk(loading->keyring, identity);

    if (!key)
        return true;
    loading->removed++;
    if (keyctl_revoke(key) == 0 && keyctl_unlink(key, loading->keyring) == 0)
        return true;
    return fail_errno(error, errno, identity);
}

static bool remove_dropped_keys(PskLoad *loading, const PskSource *source, GError **error)
{
    g_autofree char *path = g_build_filename(RECORD_DIRECTORY, source->name, NULL);
    g_autofree char **identities = (char **)g_hash_table_get_keys_as_array(source->psks, NULL);
    g_autofree char *now = g_strjoinv("\n", identities);
    g_autofree char *text = NULL;
    g_auto(GStrv) before =
        g_strsplit(g_file_get_contents(path, &text, NULL, NULL) ? text : "", "\n", -1);

    for (char **identity = before; *identity; identity++) {
        if (**identity && !find_wanted(loading, *identity) &&
            !remove_one(loading, *identity, error))
            return false;
    }
    if (g_mkdir_with_parents(RECORD_DIRECTORY, 0700) < 0)
        return fail_errno(error, errno, RECORD_DIRECTORY);
    return g_file_set_contents(path, now, -1, error);
}

/* New keys come first, so that a host is never without one. */
static bool apply(PskLoad *loading, GError **error)
{
    for (size_t i = 0; i < N_SOURCES; i++) {
        if (loading->sources[i].psks && !add_keys(loading, &loading->sources[i], error))
            return false;
    }
    for (size_t i = 0; i < N_SOURCES; i++) {
        if (loading->sources[i].psks && !remove_dropped_keys(loading, &loading->sources[i], error))
            return false;
    }
    return true;
}

static void print_counts(const PskLoad *loading, bool as_json)
{
    g_autoptr(JsonBuilder) json = json_builder_new();

    if (!as_json) {
        output_line("PSKs: %u added, %u replaced, %u unchanged, %u removed", loading->added,
                    loading->replaced, loading->unchanged, loading->removed);
        return;
    }
    json_builder_begin_object(json);
    output_json_number(json, "added", loading->added);
    output_json_number(json, "replaced", loading->replaced);
    output_json_number(json, "unchanged", loading->unchanged);
    output_json_number(json, "removed", loading->removed);
    output_json(json_builder_end_object(json));
}

static bool open_keyring(PskLoad *loading, GError **error)
{
    g_autoptr(Keyrings) keyrings = keyrings_new();

    loading->keyring = keyrings_get(keyrings, KEYRING_NVME);
    if (!loading->keyring)
        return config_error(error, "Cannot find the " KEYRING_NVME
                                   " keyring; as root, run modprobe nvme-keyring");
    return true;
}

static int run(const Invocation *invocation, GError **error)
{
    g_auto(PskLoad) loading = {
        .sources = { [SOURCE_FILE].name = "file", [SOURCE_CREDENTIAL].name = "credential" }
    };

    prctl(PR_SET_DUMPABLE, 0);
    if (!read_sources(&loading, error) || !open_keyring(&loading, error) || !apply(&loading, error))
        return EXIT_FAILURE;
    print_counts(&loading, invocation->json);
    return EXIT_SUCCESS;
}

const Command command_load_psks = {
    .name = "load-psks",
    .summary = "Load the NVMe PSKs in " PSK_FILE " into the kernel's keyring",
    .run = run,
};
