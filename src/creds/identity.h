// SPDX-License-Identifier: GPL-2.0-or-later
/* This host's certificate chain and private key. */
#pragma once

#include "base/file.h"
#include "base/handshake.h"
#include "creds/x509.h"

#define IDENTITY_MAX_FILE_BYTES MIB
#define PRIVATE_KEY_MAX_BYTES (16 * KIB) /* as PKCS #8 */
#define CHAIN_TYPE "aay"                 /* certificates in DER, the leaf first */

/* Reads a key in any usual form and returns it as PKCS #8 DER. */
MUST_CHECK Secret *identity_read_key(const Secret *file, GError **error);

/* Makes a key that can sign from what identity_read_key() gave. */
MUST_CHECK gnutls_privkey_t identity_import_key(const gnutls_datum_t *pkcs8, GError **error);

MUST_CHECK Secret *identity_sign(gnutls_privkey_t key, gnutls_sign_algorithm_t algorithm,
                                 bool is_hash, const gnutls_datum_t *data, GError **error);

bool identity_key_matches(gnutls_x509_crt_t certificate, gnutls_privkey_t key);

/* The certificates in @file, as gnutls_x509_crt_t, in the file's order. */
MUST_CHECK GPtrArray *identity_read_certificates(const Secret *file, GError **error);

/*
 * Finds the certificate that belongs to @key and puts its issuers after it, in order. Returns a
 * floating CHAIN_TYPE.
 */
MUST_CHECK GVariant *identity_pair(GPtrArray *certificates, const Secret *key, GError **error);
MUST_CHECK GVariant *identity_pair_key(GPtrArray *certificates, gnutls_privkey_t key,
                                       GError **error);

/* To a floating CHAIN_TYPE, in the order given, and back. */
MUST_CHECK GVariant *identity_make_chain(const GPtrArray *certificates, GError **error);
MUST_CHECK GPtrArray *identity_parse_chain(GVariant *chain, GError **error);

/* A CHAIN_TYPE, not floating, with a copy of bytes that may hold anything. */
GVariant *identity_chain_of_bytes(const void *data, size_t size);

/* The public half, ready for handshakes. */
typedef struct {
    gnutls_pcert_st chain[CHAIN_MAX_CERTIFICATES];
    unsigned length;
    char *subject;
    int64_t not_before, not_after; /* when all of the chain is valid */
} Identity;

MUST_CHECK Identity *identity_new(GVariant *chain, GError **error);
void identity_free(Identity *identity);

/* Why peers will refuse @identity at the time @now, or NULL if its dates are good. */
char *identity_date_problem(const Identity *identity, int64_t now);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Identity, identity_free)
