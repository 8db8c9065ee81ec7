// SPDX-License-Identifier: GPL-2.0-or-later
/* This host's private keys. Between processes, a key is PKCS #8 DER in a Secret. */
#pragma once

#include "base/file.h"
#include "creds/x509.h"

#define PRIVATE_KEY_MAX_BYTES (16 * KIB) /* as PKCS #8 */

/* Reads a key in any usual form and returns it as PKCS #8 DER. */
MUST_CHECK Secret *private_key_read(const Secret *file, GError **error);

/* Makes a key that can sign from what private_key_read() gave. */
MUST_CHECK gnutls_privkey_t private_key_import(const gnutls_datum_t *pkcs8, GError **error);

/* Signs @data, which has been hashed already if @is_hash. */
MUST_CHECK Secret *private_key_sign(gnutls_privkey_t key, gnutls_sign_algorithm_t algorithm,
                                    bool is_hash, const gnutls_datum_t *data, GError **error);

bool private_key_matches(gnutls_x509_crt_t certificate, gnutls_privkey_t key);
