// SPDX-License-Identifier: GPL-2.0-or-later
/* GnuTLS's X.509 objects, with cleanup by scope, and what is asked of any certificate. */
#pragma once

#include "base/cache.h"
#include "base/cause.h"

#include <gnutls/abstract.h>
#include <gnutls/x509-ext.h>
#include <gnutls/x509.h>

#define DER_SEQUENCE 0x30

static inline void datum_clear(gnutls_datum_t *datum)
{
    gnutls_free(datum->data);
    *datum = (gnutls_datum_t){ 0 };
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(gnutls_datum_t, datum_clear)
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(gnutls_x509_crt_t, gnutls_x509_crt_deinit, NULL)
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(gnutls_x509_crl_t, gnutls_x509_crl_deinit, NULL)
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(gnutls_x509_privkey_t, gnutls_x509_privkey_deinit, NULL)
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(gnutls_privkey_t, gnutls_privkey_deinit, NULL)
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(gnutls_pubkey_t, gnutls_pubkey_deinit, NULL)
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(gnutls_subject_alt_names_t, gnutls_subject_alt_names_deinit, NULL)

/* Views, which own nothing. */
gnutls_datum_t datum_view(const void *data, size_t size);
gnutls_datum_t datum_of_bytes(GBytes *bytes);
gnutls_datum_t datum_of_variant(GVariant *byte_array);

/* A floating "ay" with a copy of @datum. */
GVariant *datum_to_variant(const gnutls_datum_t *datum);

/* Passes on a GnuTLS result. If negative: false, with @cause and "@what: GnuTLS's text". */
MUST_CHECK bool x509_check(int result, Cause cause, const char *what, GError **error);

/* NULL, with @cause, if @der is no certificate. */
gnutls_x509_crt_t x509_parse(const gnutls_datum_t *der, Cause cause, GError **error);

/* An array of gnutls_x509_crt_t, which it owns. */
GPtrArray *x509_list_new(void);

/* When all of @certificates, which are gnutls_x509_crt_t, are valid. */
Validity x509_validity(const GPtrArray *certificates);

/* Names as RFC 4514 writes them. A certificate with an empty subject goes by its first SAN. */
char *x509_subject(gnutls_x509_crt_t certificate);
char *x509_issuer(gnutls_x509_crt_t certificate);

/* Makes *@names, which is empty if there are none. False if they cannot be read. */
MUST_CHECK bool x509_read_alt_names(gnutls_x509_crt_t certificate,
                                    gnutls_subject_alt_names_t *names);

/* The subject alternative names, as "DNS:a.example", "IP:192.0.2.1", "URI:..." and "email:...". */
char **x509_alt_names(gnutls_x509_crt_t certificate);
