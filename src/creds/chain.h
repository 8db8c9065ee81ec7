// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * This host's certificate chains, in two forms: an array of gnutls_x509_crt_t to work on, and a
 * CHAIN_TYPE to keep and to send to other processes.
 */
#pragma once

#include "base/secret.h"
#include "creds/x509.h"

#define CHAIN_TYPE "aay" /* certificates in DER, the leaf first */

/* The certificates in @file, in the file's order. */
MUST_CHECK GPtrArray *chain_read_certificates(const Secret *file, GError **error);

/*
 * Both find the certificate that belongs to the key and put its issuers after it, in order. They
 * return a floating CHAIN_TYPE.
 */
MUST_CHECK GVariant *chain_for_key(GPtrArray *certificates, gnutls_privkey_t key, GError **error);
MUST_CHECK GVariant *chain_for_pkcs8(GPtrArray *certificates, const Secret *pkcs8, GError **error);

/* To a floating CHAIN_TYPE, in the order given, and back. */
MUST_CHECK GVariant *chain_of_certificates(const GPtrArray *certificates, GError **error);
MUST_CHECK GPtrArray *chain_parse(GVariant *chain, GError **error);

/* A CHAIN_TYPE, not floating, with a copy of bytes that may hold anything. */
GVariant *chain_of_bytes(const void *data, size_t size);
