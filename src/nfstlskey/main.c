// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads the command line of nfstlskey, and the certificate and key that it names. */
#include "base/file.h"
#include "base/text.h"
#include "creds/chain.h"
#include "creds/libcrypto.h"
#include "creds/private_key.h"
#include "kernel/keyring.h"
#include "nfstlskey/store.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

#define MAX_ID_BYTES 200
#define MAX_FILE_BYTES MIB

static char *certificate_path, *key_path;

typedef struct {
    const char *name;
    bool takes_id, takes_files;
    bool (*run)(int32_t keyring, const char *id, GError **error);
} KeyCommand;

static Secret *read_file(const char *path, GError **error)
{
    g_autoptr(Stamps) stamps = stamps_new();

    return file_read(path, MAX_FILE_BYTES, stamps, error);
}

static Secret *read_key(GError **error)
{
    g_autoptr(Secret) file = read_file(key_path, error);
    Secret *key = file ? private_key_read(file, error) : NULL;

    if (file && !key)
        g_prefix_error(error, "%s: ", key_path);
    return key;
}

/* Takes a floating @chain, and returns its certificates one after another. */
static Secret *join(GVariant *chain)
{
    g_autoptr(GVariant) owned = g_variant_ref_sink(chain);
    g_autoptr(GByteArray) bytes = g_byte_array_new();

    for (size_t i = 0; i < g_variant_n_children(owned); i++) {
        g_autoptr(GVariant) der = g_variant_get_child_value(owned, i);

        g_byte_array_append(bytes, g_variant_get_data(der), (unsigned)g_variant_get_size(der));
    }
    return secret_new(bytes->data, bytes->len);
}

/* The certificate for @key comes first, and then its issuers. */
static Secret *read_chain(const Secret *key, GError **error)
{
    g_autoptr(Secret) file = read_file(certificate_path, error);
    g_autoptr(GPtrArray) certificates = file ? chain_read_certificates(file, error) : NULL;
    GVariant *chain = certificates ? chain_for_pkcs8(certificates, key, error) : NULL;
    g_autoptr(Secret) joined = chain ? join(chain) : NULL;

    if (file && !chain)
        g_prefix_error(error, "%s: ", certificate_path);
    if (joined && joined->size > KEYRING_USER_KEY_MAX)
        return config_error_null(error,
                                 "%s: the chain is over the kernel's limit of %d bytes for a key",
                                 certificate_path, KEYRING_USER_KEY_MAX);
    return g_steal_pointer(&joined);
}

static bool load_files(int32_t keyring, const char *id, KeyPair pair, GError **error)
{
    g_autoptr(Secret) key = read_key(error);
    g_autoptr(Secret) chain = key ? read_chain(key, error) : NULL;

    if (!chain || !(pair.certificate ? store_update(pair, chain, key, error)
                                     : store_add(keyring, id, chain, key, &pair, error)))
        return false;
    printf("%s: cert_serial=%d privkey_serial=%d\n", id, pair.certificate, pair.private_key);
    return true;
}

static bool require_both(KeyPair pair, const char *id, GError **error)
{
    if (!pair.certificate && !pair.private_key)
        return config_error(error, "there is no identity %s", id);
    if (pair.certificate && pair.private_key)
        return true;
    return config_error(error, "%s has lost its %s; remove it, and add it again", id,
                        pair.certificate ? "private key" : "certificate");
}

static bool run_add(int32_t keyring, const char *id, GError **error)
{
    KeyPair pair = store_find(keyring, id);

    if (pair.certificate || pair.private_key)
        return config_error(error, "%s exists; update or remove it", id);
    return load_files(keyring, id, pair, error);
}

static bool run_update(int32_t keyring, const char *id, GError **error)
{
    KeyPair pair = store_find(keyring, id);

    return require_both(pair, id, error) && load_files(keyring, id, pair, error);
}

static bool run_show(int32_t keyring, const char *id, GError **error)
{
    KeyPair pair = store_find(keyring, id);

    if (!require_both(pair, id, error))
        return false;
    printf("cert_serial=%d,privkey_serial=%d\n", pair.certificate, pair.private_key);
    return true;
}

static bool run_list(int32_t keyring, const char *unused, GError **error)
{
    g_autoptr(GPtrArray) ids = store_list(keyring);

    for (unsigned i = 0; i < ids->len; i++) {
        g_autofree char *shown = text_escape(ids->pdata[i], strlen(ids->pdata[i]));

        puts(shown);
    }
    return true;
}

static bool run_remove(int32_t keyring, const char *id, GError **error)
{
    KeyPair pair = store_find(keyring, id);

    if (!pair.certificate && !pair.private_key)
        return config_error(error, "there is no identity %s", id);
    return store_remove(keyring, pair, error);
}

static const KeyCommand commands[] = {
    { "add", true, true, run_add },        { "update", true, true, run_update },
    { "show", true, false, run_show },     { "list", false, false, run_list },
    { "remove", true, false, run_remove },
};

static bool check_id(const char *id, GError **error)
{
    bool is_valid = *id && strlen(id) <= MAX_ID_BYTES;

    for (const char *at = id; *at; at++)
        is_valid &= g_ascii_isgraph(*at) && !strchr(":;,", *at);
    if (!is_valid)
        return config_error(
            error,
            "an ID is 1 to %d printable ASCII characters, with no blank, colon, semicolon or comma",
            MAX_ID_BYTES);
    return true;
}

static const KeyCommand *find_command(int argc, char **argv, GError **error)
{
    for (size_t i = 0; argc > 1 && i < G_N_ELEMENTS(commands); i++) {
        const KeyCommand *command = &commands[i];

        if (!g_str_equal(command->name, argv[1]))
            continue;
        if (argc != 2 + command->takes_id)
            return config_error_null(error, "%s takes %s", command->name,
                                     command->takes_id ? "one ID" : "no argument");
        if (command->takes_files ? !certificate_path || !key_path : certificate_path || key_path)
            return config_error_null(error, "%s takes %s", command->name,
                                     command->takes_files ? "both --cert and --key"
                                                          : "neither --cert nor --key");
        return !command->takes_id || check_id(argv[2], error) ? command : NULL;
    }
    return config_error_null(
        error, "name one of the commands add, update, show, list and remove; see nfstlskey --help");
}

static bool run(int argc, char **argv, GError **error)
{
    gboolean version = false;
    const GOptionEntry entries[] = {
        { "cert", 'c', 0, G_OPTION_ARG_FILENAME, (void *)&certificate_path,
          "The certificate, and any intermediate CAs", "FILE" },
        { "key", 'k', 0, G_OPTION_ARG_FILENAME, (void *)&key_path, "Its private key", "FILE" },
        { "version", 0, 0, G_OPTION_ARG_NONE, &version, "Print the version and exit", NULL },
        { 0 },
    };
    g_autoptr(GOptionContext) options = g_option_context_new("add|update|show|remove ID, or list");
    const KeyCommand *command;
    int32_t keyring;

    g_option_context_set_summary(
        options,
        "Keeps client certificates for NFS mounts in the kernel's keyring. See nfstlskey(8).");
    g_option_context_add_main_entries(options, entries, NULL);
    if (!g_option_context_parse(options, &argc, &argv, error))
        return false;
    if (version) {
        printf("nfstlskey %s\n", TLSHD_VERSION);
        return true;
    }
    command = find_command(argc, argv, error);
    keyring = command ? store_open(error) : 0;
    if (!keyring || !command->run(keyring, command->takes_id ? argv[2] : NULL, error))
        return false;
    if (fflush(stdout) != 0)
        return fail_errno(error, errno, "cannot write the output");
    return true;
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *shown = NULL;

    libcrypto_start(true);
    prctl(PR_SET_DUMPABLE, 0);
    if (run(argc, argv, &error))
        return EXIT_SUCCESS;
    shown = text_escape(error->message, strlen(error->message));
    fprintf(stderr, "nfstlskey: %s\n", shown);
    return EXIT_FAILURE;
}
