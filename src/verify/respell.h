// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A fingerprint covers a whole certificate, but its CA signs only a part. The holder can respell
 * the rest: libcrypto takes padded lengths, and an RSA-PSS signature without its leading zeroes.
 * And if (r, s) is a valid ECDSA signature then so is (r, n - s). A deny rule has to see through
 * that.
 */
#pragma once

#include "creds/certificate.h"

/*
 * Returns the SHA-256 fingerprints that @certificate may have had when it was issued. @issuer
 * signed it, or is NULL if its signature is not relied on. Returns NULL if they cannot be worked
 * out.
 */
char **respell_fingerprints(X509 *certificate, X509 *issuer);
