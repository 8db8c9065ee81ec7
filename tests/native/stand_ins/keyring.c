// SPDX-License-Identifier: GPL-2.0-or-later
/* Keys and keyrings, over the files in keys/. Each holds "TYPE\nKEYRING\nNAME\nCONTENT". */
#include "stand_in.h"

#include "kernel/keyring.h"

STAND_IN(keyrings_are_hidden);
STAND_IN(keyrings_get);
STAND_IN(keyring_read);
STAND_IN(keyring_list);
STAND_IN(keyring_key_name);
STAND_IN(keyring_key_is_gone);
STAND_IN(keyring_find_psk);

enum {
    TYPE,
    KEYRING,
    NAME,
    CONTENT, /* in base64 */
    N_FIELDS
};

static int32_t serial_of(const char *text)
{
    return (int32_t)g_ascii_strtoll(text, NULL, 0);
}

/* NULL if there is no such key. */
static char **read_key(int32_t key)
{
    g_autofree char *name = g_strdup_printf("keys/%d", key), *path = stand_in_path(name);
    g_autofree char *text = NULL;

    return g_file_get_contents(path, &text, NULL, NULL) ? g_strsplit(text, "\n", N_FIELDS) : NULL;
}

/* Keyrings themselves are in "keyring" 0. */
GArray *stand_in_keyring_list(int32_t keyring)
{
    g_autofree char *path = stand_in_path("keys");
    g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
    GArray *keys = g_array_new(false, false, sizeof(int32_t));
    const char *name;

    while ((name = g_dir_read_name(directory))) {
        int32_t key = serial_of(name);
        g_auto(GStrv) fields = read_key(key);

        if (fields && serial_of(fields[KEYRING]) == keyring)
            g_array_append_val(keys, key);
    }
    return keys;
}

static int32_t find(int32_t keyring, const char *type, const char *name)
{
    g_autoptr(GArray) keys = stand_in_keyring_list(keyring);

    for (unsigned i = 0; i < keys->len; i++) {
        g_auto(GStrv) fields = read_key(g_array_index(keys, int32_t, i));

        if (fields && g_str_equal(fields[TYPE], type) && g_str_equal(fields[NAME], name))
            return g_array_index(keys, int32_t, i);
    }
    return 0;
}

bool stand_in_keyrings_are_hidden(void)
{
    g_autofree char *path = stand_in_path("keyrings-hidden");

    return g_file_test(path, G_FILE_TEST_EXISTS);
}

int32_t stand_in_keyrings_get(Keyrings *keyrings, const char *name)
{
    if (stand_in_keyrings_are_hidden())
        return serial_of(name);
    return serial_of(name) ? serial_of(name) : find(0, "keyring", name);
}

int32_t stand_in_keyring_find_psk(int32_t keyring, const char *identity)
{
    return find(keyring, "psk", identity);
}

bool stand_in_keyring_key_is_gone(int32_t key)
{
    g_auto(GStrv) fields = read_key(key);

    return !fields;
}

char *stand_in_keyring_key_name(int32_t key, const char *type)
{
    g_auto(GStrv) fields = read_key(key);

    return fields && g_str_equal(fields[TYPE], type) ? g_strdup(fields[NAME]) : NULL;
}

Secret *stand_in_keyring_read(int32_t key, size_t limit, char **name, GError **error)
{
    g_auto(GStrv) fields = read_key(key);
    size_t size = 0;
    g_autofree uint8_t *content = fields ? g_base64_decode(fields[CONTENT], &size) : NULL;

    if (!fields || size == 0 || size > limit) {
        g_set_error(error, CAUSE_ERROR, CAUSE_NO_CREDENTIALS, "cannot read key %d", key);
        return NULL;
    }
    if (name)
        *name = g_strdup(fields[NAME]);
    return secret_new(content, size);
}
