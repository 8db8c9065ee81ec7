// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds out what the system's crypto policy, as GnuTLS has it, demands of the certificates that
 * libcrypto reads.
 */
#pragma once

#include "creds/certificate.h"

#include <gnutls/gnutls.h>

/*
 * Returns the least strength of keys and signatures, in bits of security. This takes some
 * milliseconds, and needs the policy's file. If it cannot be found out, that is added to @problems.
 */
unsigned crypto_policy_security_bits(GPtrArray *problems);

/* Returns GnuTLS's name for the algorithm that signed @certificate, or GNUTLS_SIGN_UNKNOWN. */
gnutls_sign_algorithm_t crypto_policy_signature_algorithm(X509 *certificate);

/* Both fail with CAUSE_CERT_INVALID, and with a clause that says what is too weak. */
MUST_CHECK bool crypto_policy_check_key(X509 *certificate, unsigned security_bits, GError **error);
MUST_CHECK bool crypto_policy_check_signature(X509 *certificate, unsigned security_bits,
                                              GError **error);
