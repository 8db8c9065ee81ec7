// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Revoked certificates, as a sorted table of hashes of issuer and serial number. A CRL's signature
 * is not checked: the administrator vouches for the file, and it can only ever refuse peers.
 */
#pragma once

#include "base/file.h"
#include "creds/x509.h"

#define CRL_MAX_BYTES (32 * MIB)

/* Indexes every CRL in @file. Returns a floating reference. */
MUST_CHECK GVariant *crl_index(const Secret *file, GError **error);

/* The earliest time at which one of the CRLs is due to be replaced; INT64_MAX for never. */
int64_t crl_next_update(GVariant *index);

/* Fails with CAUSE_CERT_REVOKED if @certificate is listed. */
MUST_CHECK bool crl_check(GVariant *index, gnutls_x509_crt_t certificate, GError **error);
