// SPDX-License-Identifier: GPL-2.0-or-later
/* These functions read any certificate, ours or a peer's. libcrypto parses them all. */
#pragma once

#include "base/cache.h"
#include "creds/libcrypto.h"

/* Fails with @cause unless @der is one certificate and nothing more. */
MUST_CHECK X509 *certificate_parse(Cursor der, Cause cause, GError **error);

/* This does the same for one from a file, which OpenSSL's trust settings may follow. */
MUST_CHECK X509 *certificate_load(Cursor der, GError **error);

/* Returns an empty array that owns its X509 elements. */
GPtrArray *certificate_list_new(void);

GBytes *certificate_der(const X509 *certificate);

/* Returns the SubjectPublicKeyInfo as it stands in the certificate @der, or nothing. */
Cursor certificate_key_bytes(Cursor der);

/* Returns the content of the DER INTEGER @serial: a big-endian number in two's complement. */
GBytes *serial_bytes(const ASN1_INTEGER *serial);

/* Returns the time in seconds since 1970, or @otherwise if @time is NULL or malformed. */
int64_t time_seconds(const ASN1_TIME *time, int64_t otherwise);

Validity certificate_validity(const X509 *certificate);

/* Returns the period in which the first @count of @certificates are all valid. */
Validity certificates_validity(const GPtrArray *certificates, unsigned count);

/* As RFC 4514 writes it, with GnuTLS's names for the attributes. It is always UTF-8. */
char *name_text(const X509_NAME *name);

/* Returns the same text, escaped so that it is safe to show. */
char *name_shown(const X509_NAME *name);

/* Returns a hash that is equal for names that match by RFC 5280, however they are spelt. */
uint32_t name_hash(const X509_NAME *name);

/* Returns the subject, for messages. If that is empty, it returns the first alternative name. */
char *certificate_subject(const X509 *certificate);
char *certificate_issuer(const X509 *certificate);

/* Returns the serial in hexadecimal, as openssl x509 -serial prints it. */
char *certificate_serial(const X509 *certificate);

/*
 * Returns the subject alternative names, as "DNS:a.example", "IP:192.0.2.1", "URI:..." and
 * "email:...".
 */
char **certificate_alt_names(const X509 *certificate);

/* Returns an alternative name's address as text, or NULL if it has neither 4 nor 16 bytes. */
char *alt_name_address(const ASN1_OCTET_STRING *address);

/* Returns the HTTP or HTTPS URL in @name, for the caller to free; or NULL. */
char *http_url_of(const GENERAL_NAME *name);

/* Returns false only if both identifiers are given and they differ. */
bool key_ids_agree(const ASN1_OCTET_STRING *a, const ASN1_OCTET_STRING *b);

/* Returns whether @certificate names @issuer and its key as its issuer. No signature is checked. */
bool certificate_names_issuer(X509 *certificate, X509 *issuer);

/* This does the same, and the signature is good. */
bool certificate_is_signed_by(X509 *certificate, X509 *issuer);

/*
 * Returns whether its key usage, if it has one, allows digitalSignature, as every handshake needs.
 */
bool certificate_may_sign(X509 *certificate);
