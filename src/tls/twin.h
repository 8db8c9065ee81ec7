// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * If (r, s) is a valid ECDSA signature then so is (r, n - s). Whoever holds a certificate can thus
 * give it a second fingerprint without its CA, and a deny rule has to cover both.
 */
#pragma once

#include "creds/x509.h"

/*
 * The other SHA-256 fingerprints of @certificate, whose bytes are @der: with either signature in
 * plain DER, for each curve that its CA may have. Empty unless it is signed with ECDSA.
 */
char **twin_fingerprints(gnutls_x509_crt_t certificate, const gnutls_datum_t *der);
