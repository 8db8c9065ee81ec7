// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Keys and certificates on PKCS #11 tokens. These calls load the token's module into this process
 * and wait for as long as it takes, so the supervisor must never make them.
 *
 * They fail with CAUSE_TOKEN_UNAVAILABLE if the token is absent or has stopped working. Modules do
 * not reliably recover from that, so try again in a new process.
 */
#pragma once

#include "creds/identity.h"
#include "creds/token.h"

typedef struct Pkcs11Identity Pkcs11Identity;

/*
 * Logs in, finds the objects, and checks that key and certificate belong together. @given is the
 * CHAIN_TYPE from a file, or NULL if the certificate is on the token.
 */
MUST_CHECK Pkcs11Identity *pkcs11_open(const TokenSpec *spec, GVariant *given, GError **error);
void pkcs11_close(Pkcs11Identity *identity);

/* Returns a CHAIN_TYPE that belongs to @identity. */
GVariant *pkcs11_chain(const Pkcs11Identity *identity);

MUST_CHECK Secret *pkcs11_sign(Pkcs11Identity *identity, gnutls_sign_algorithm_t algorithm,
                               bool is_hash, const gnutls_datum_t *data, GError **error);

/* Returns whether a token has refused a PIN. From then on this process offers none. */
bool pkcs11_pin_was_refused(void);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pkcs11Identity, pkcs11_close)
