// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * This host's certificate chains, in two forms: an array of X509 to work on, and a
 * CHAIN_TYPE to keep and to send to other processes.
 */
#pragma once

#include "base/secret.h"
#include "creds/certificate.h"
#include "creds/x509.h"

#define CHAIN_TYPE "aay" /* This holds the certificates in DER, with the leaf first. */

/* Returns the certificates in @file, in the file's order. */
MUST_CHECK GPtrArray *chain_read_certificates(const Secret *file, GError **error);

/*
 * Signs with a key in memory or on a token, as private_key_sign() does. Returns NULL if that fails.
 */
typedef Secret *(*SignFunction)(void *key, gnutls_sign_algorithm_t algorithm, bool is_hash,
                                const gnutls_datum_t *data);

bool chain_key_matches(X509 *certificate, SignFunction sign, void *key);

/*
 * Both find the certificate that belongs to the key and put its issuers after it, in order. Of
 * several for the key, they keep the one that is valid now. They return a floating CHAIN_TYPE.
 */
MUST_CHECK GVariant *chain_for_key(GPtrArray *certificates, SignFunction sign, void *key,
                                   GError **error);
MUST_CHECK GVariant *chain_for_pkcs8(GPtrArray *certificates, const Secret *pkcs8, GError **error);

/* These convert certificates to a floating CHAIN_TYPE in the order given, and back. */
GVariant *chain_of_certificates(const GPtrArray *certificates);
MUST_CHECK GPtrArray *chain_parse(GVariant *chain, GError **error);

/* Returns a CHAIN_TYPE that is not floating, with a copy of the bytes. Those may hold anything. */
GVariant *chain_of_bytes(const void *data, size_t size);
