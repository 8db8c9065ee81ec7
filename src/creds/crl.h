// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A Crl is one certificate revocation list. Its entries are parsed and sorted once, when it loads,
 * and every process then searches them where they lie in shared memory. libcrypto is given only the
 * list's header, which is enough for it to judge the list's scope and dates.
 */
#pragma once

#include "creds/certificate.h"

/*
 * An index holds the file's path, the header, the signed part, its digest, the sorted entries, and
 * then the three fields of Crl that follow its path.
 */
#define CRL_TYPE "(ayayayayauubb)"

/* Checks and indexes the list in @der. Returns a floating CRL_TYPE. */
MUST_CHECK GVariant *crl_index(GBytes *der, const char *path, GError **error);

typedef struct {
    GVariant *index;
    const char *path;
    uint32_t issuer_hash;
    bool is_indirect;          /* It may list the certificates of other issuers. */
    bool has_unknown_critical; /* If so, it cannot show that a certificate is good. */

    /* These are for crl.c. */
    X509_CRL *header;
    AUTHORITY_KEYID *authority;
    EVP_PKEY *signer, *not_signer; /* These keys have been tried on its signature. */
} Crl;

Crl *crl_new(GVariant *index);
void crl_free(Crl *crl);

/*
 * Returns the list without its entries. It belongs to @crl. X509_CRL_verify() checks the whole
 * list.
 */
X509_CRL *crl_header(Crl *crl);
Crl *crl_of_header(X509_CRL *header);

/* Returns the period from thisUpdate to nextUpdate. */
Validity crl_validity(Crl *crl);
bool crl_is_delta(Crl *crl);
size_t crl_count(const Crl *crl);

/* Returns the identifier of the key that signed it, or NULL. */
const ASN1_OCTET_STRING *crl_key_id(Crl *crl);

/*
 * Returns whether the list's issuer is @name, and its key identifier, if any, agrees with @key_id.
 */
bool crl_names_issuer(Crl *crl, const X509_NAME *name, const ASN1_OCTET_STRING *key_id);

/* Returns whether the list names @issuer, and that key made its signature. */
bool crl_is_signed_by(Crl *crl, X509 *issuer);

/* Returns whether both lists are of one issuer and key, and cover the same certificates. */
bool crl_same_scope(Crl *a, Crl *b);

/* This is equal for lists of the same scope. */
unsigned crl_scope_hash(Crl *crl);

/* Compares their CRL numbers. That gives 0 unless both have one. */
int crl_compare_numbers(Crl *a, Crl *b);

/* Returns whether @a has the scope of @b and came after it, by its number or else by its date. */
bool crl_is_later(Crl *a, Crl *b);

typedef struct {
    int64_t time;
    int reason; /* This is one of libcrypto's CRL_REASON_ values. */
} CrlEntry;

/* Finds the entry for @certificate by its issuer and serial number. */
bool crl_find(Crl *crl, const X509 *certificate, CrlEntry *entry);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Crl, crl_free)
