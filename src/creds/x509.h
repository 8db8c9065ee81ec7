// SPDX-License-Identifier: GPL-2.0-or-later
/* Frees GnuTLS's objects at the end of their scope. creds/certificate.h reads certificates. */
#pragma once

#include "base/cause.h"

#include <gnutls/abstract.h>
#include <gnutls/x509.h>

static inline void datum_clear(gnutls_datum_t *datum)
{
    gnutls_free(datum->data);
    *datum = (gnutls_datum_t){ 0 };
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(gnutls_datum_t, datum_clear)
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(gnutls_x509_crt_t, gnutls_x509_crt_deinit, NULL)
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(gnutls_x509_privkey_t, gnutls_x509_privkey_deinit, NULL)
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(gnutls_privkey_t, gnutls_privkey_deinit, NULL)
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(gnutls_pubkey_t, gnutls_pubkey_deinit, NULL)

/* These return views, which own nothing. */
gnutls_datum_t datum_view(const void *data, size_t size);
gnutls_datum_t datum_of_bytes(GBytes *bytes);

/* Passes on a GnuTLS result. If negative: false, with @cause and "@what: GnuTLS's text". */
MUST_CHECK bool x509_check(int result, Cause cause, const char *what, GError **error);
