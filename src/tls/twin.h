// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A fingerprint covers a whole certificate, but its CA signs only a part. The holder can respell
 * the rest: GnuTLS takes padded lengths, a NULL parameter more or less, and signatures in BER. And
 * if (r, s) is a valid ECDSA signature then so is (r, n - s). A deny rule has to see through that.
 */
#pragma once

#include "creds/x509.h"

/*
 * The SHA-256 fingerprints that @certificate may have had when it was issued, other than that of
 * @der, its bytes now. NULL if they cannot be worked out.
 */
char **twin_fingerprints(gnutls_x509_crt_t certificate, const gnutls_datum_t *der);
