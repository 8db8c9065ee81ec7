// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Reads this host's private keys, and signs with them. Between processes, a key is PKCS #8 DER in a
 * Secret.
 */
#pragma once

#include "base/file.h"
#include "creds/libcrypto.h"
#include "creds/x509.h"

#define PRIVATE_KEY_MAX_BYTES (16 * KIB) /* This limit is for the key in PKCS #8. */

/* Reads a key in any usual form and returns it as PKCS #8 DER. */
MUST_CHECK Secret *private_key_read(const Secret *file, GError **error);

/* Makes a key that can sign from what private_key_read() gave. */
MUST_CHECK EVP_PKEY *private_key_import(const void *pkcs8, size_t size, GError **error);

/* Signs @data as GnuTLS asks for it. It has been hashed already if @is_hash. */
MUST_CHECK Secret *private_key_sign(EVP_PKEY *key, gnutls_sign_algorithm_t algorithm, bool is_hash,
                                    const gnutls_datum_t *data, GError **error);
