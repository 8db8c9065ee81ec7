// SPDX-License-Identifier: GPL-2.0-or-later
/* Starts OpenSSL's libcrypto in a process, and frees its objects at the end of their scope. */
#pragma once

#include "base/cause.h"
#include "base/cursor.h"

#include <openssl/x509v3.h>

/* Each of these is the first byte of a kind of DER element. */
enum {
    DER_TAG_INTEGER = 0x02,
    DER_TAG_OID = 0x06,
    DER_TAG_UTC_TIME = 0x17,
    DER_TAG_GENERALIZED_TIME = 0x18,
    DER_TAG_SEQUENCE = 0x30,
    DER_TAG_VERSION = 0xa0, /* This is a certificate's first field. */
};

/*
 * Reads the system's OpenSSL configuration and loads its providers, which a sandbox would prevent.
 * Call it before any other use of libcrypto. With @holds_keys, all that libcrypto frees is wiped.
 */
void libcrypto_start(bool holds_keys);

/* Returns the reason for libcrypto's latest failure. This empties its queue of errors. */
const char *libcrypto_reason(void);

/* Ends the process unless @ok, as GLib does. It is for calls that fail only for lack of memory. */
void libcrypto_assert(bool ok);

/*
 * Takes the next element from @der if its first byte is @type. @whole includes the element's
 * header, and @content does not. Either may be NULL.
 */
bool der_take(Cursor *der, uint8_t type, Cursor *whole, Cursor *content);

/* Appends the header of an element whose content has @size bytes. */
void der_append_header(GByteArray *out, uint8_t type, size_t size);

/* Encodes @object, whose ASN.1 type is @item. */
GBytes *der_encode(const void *object, const ASN1_ITEM *item);

/* Returns the digest in lower-case hexadecimal. */
char *sha256_hex(Cursor bytes);

typedef struct {
    char text[128];
} OidText;

/* Returns text such as "2.5.4.3". */
OidText oid_text(const ASN1_OBJECT *oid);

Cursor cursor_of_bytes(GBytes *bytes);

typedef STACK_OF(X509) X509Stack;

/* The stack does not own its certificates. */
static inline void x509_stack_free(X509Stack *stack)
{
    sk_X509_free(stack);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509Stack, x509_stack_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ASN1_STRING, ASN1_STRING_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIGNUM, BN_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_MD_CTX, EVP_MD_CTX_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_PKEY, EVP_PKEY_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_PKEY_CTX, EVP_PKEY_CTX_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GENERAL_NAMES, GENERAL_NAMES_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509, X509_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509_CRL, X509_CRL_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509_REVOKED, X509_REVOKED_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509_STORE, X509_STORE_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509_STORE_CTX, X509_STORE_CTX_free)
