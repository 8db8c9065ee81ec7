// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes views of bytes for GnuTLS, and turns its results into errors. */
#include "creds/x509.h"

gnutls_datum_t datum_view(const void *data, size_t size)
{
    return (gnutls_datum_t){ (unsigned char *)data, (unsigned)size };
}

gnutls_datum_t datum_of_bytes(GBytes *bytes)
{
    return datum_view(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

bool x509_check(int result, Cause cause, const char *what, GError **error)
{
    if (result == GNUTLS_E_MEMORY_ERROR)
        cause = CAUSE_OVERLOAD;
    if (result < 0)
        return fail(error, cause, "%s: %s", what, gnutls_strerror(result));
    return true;
}
