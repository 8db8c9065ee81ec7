// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/requests/request_keys.h"

#include "creds/private_key.h"

#include <string.h>

/* A key that the consumer names by serial can be in any of these, and must be possessed. */
static void possess_keyrings(const RequestKeys *keys, const char *usual)
{
    keyrings_get(keys->where.keyrings, usual);
    for (char **name = keys->where.configured; *name; name++)
        keyrings_get(keys->where.keyrings, *name);
}

static Secret *read_psk(RequestKeys *keys, int32_t key, GError **error)
{
    g_autofree char *identity = NULL;
    g_autoptr(Secret) psk = keyring_read(key, PSK_MAX, &identity, error);

    if (!psk)
        return NULL;
    if (strlen(identity) >= PSK_IDENTITY_SIZE) {
        g_set_error(error, CAUSE_ERROR, CAUSE_NO_CREDENTIALS,
                    "the name of key %d is over the limit of %d bytes", key, PSK_IDENTITY_SIZE - 1);
        return NULL;
    }
    keys->psk = key;
    g_free(keys->psk_identity);
    keys->psk_identity = g_steal_pointer(&identity);
    return g_steal_pointer(&psk);
}

/* GnuTLS offers one PSK in a handshake, so it is the first that can be read. */
static Secret *load_client_psk(RequestKeys *keys, const UpcallRequest *upcall, GError **error)
{
    if (upcall->n_psks == 0) {
        g_set_error(error, CAUSE_ERROR, CAUSE_NO_CREDENTIALS, "the request names no PSK");
        return NULL;
    }
    possess_keyrings(keys, KEYRING_NVME);
    for (unsigned i = 0; i < upcall->n_psks; i++) {
        Secret *psk = read_psk(keys, upcall->psks[i], i + 1 == upcall->n_psks ? error : NULL);

        if (psk)
            return psk;
    }
    return NULL;
}

static GPtrArray *load_certificates(int32_t key, GError **error)
{
    g_autoptr(Secret) content = keyring_read(key, KEYRING_USER_KEY_MAX, NULL, error);
    GPtrArray *certificates = content ? chain_read_certificates(content, error) : NULL;

    if (!certificates)
        g_prefix_error(error, "cert_serial=%d: ", key);
    return certificates;
}

static Secret *load_private_key(int32_t key, GError **error)
{
    g_autoptr(Secret) content = keyring_read(key, KEYRING_USER_KEY_MAX, NULL, error);
    Secret *pkcs8 = content ? private_key_read(content, error) : NULL;

    if (!pkcs8)
        g_prefix_error(error, "privkey_serial=%d: ", key);
    return pkcs8;
}

static Secret *load_identity(RequestKeys *keys, const UpcallRequest *upcall, GError **error)
{
    g_autoptr(GPtrArray) certificates = NULL;
    g_autoptr(Secret) key = NULL;
    GVariant *chain;

    if (!upcall->certificate || !upcall->private_key) {
        g_set_error(error, CAUSE_ERROR, CAUSE_NO_CREDENTIALS,
                    "give both cert_serial and privkey_serial, or neither");
        return NULL;
    }
    possess_keyrings(keys, KEYRING_NFS);
    certificates = load_certificates(upcall->certificate, error);
    key = certificates ? load_private_key(upcall->private_key, error) : NULL;
    if (!key)
        return NULL;
    chain = chain_for_pkcs8(certificates, key, error);
    if (!chain) {
        g_prefix_error(error, "cert_serial=%d with privkey_serial=%d: ", upcall->certificate,
                       upcall->private_key);
        return NULL;
    }
    keys->request_identity =
        credential_new_identity("the request's keys", chain, g_steal_pointer(&key));
    return secret_new(g_variant_get_data(chain), g_variant_get_size(chain));
}

/* nfstlskey may update the two keys between our reading the one and the other. */
static Secret *load_identity_twice(RequestKeys *keys, const UpcallRequest *upcall, GError **error)
{
    Secret *chain = load_identity(keys, upcall, NULL);

    return chain ? chain : load_identity(keys, upcall, error);
}

bool request_keys_load(RequestKeys *keys, const UpcallRequest *upcall, Secret **for_worker,
                       GError **error)
{
    if (upcall->mode == MODE_PSK && upcall->role == ROLE_CLIENT)
        *for_worker = load_client_psk(keys, upcall, error);
    else if (upcall->mode == MODE_X509 && (upcall->certificate || upcall->private_key))
        *for_worker = load_identity_twice(keys, upcall, error);
    else
        return true;
    return *for_worker != NULL;
}

Secret *request_keys_find_psk(RequestKeys *keys, const char *identity, GError **error)
{
    int32_t key = psk_search_find(&keys->where, identity);

    keys->psk = 0;
    if (key)
        return read_psk(keys, key, error);
    /* Every identity gets this answer then, so it tells the peer nothing about any one of them. */
    if (!psk_search_has_keyring(&keys->where) && keyrings_are_hidden())
        return config_error_null(error, "cannot look for the PSK: " KEYRINGS_HIDDEN);
    g_set_error(error, CAUSE_ERROR, CAUSE_PSK_UNKNOWN, "no keyring holds a PSK named \"%s\"",
                identity);
    return NULL;
}

void request_keys_clear(RequestKeys *keys)
{
    credential_unref(keys->request_identity);
    g_free(keys->psk_identity);
}
