// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns a chain into the form that GnuTLS sends, and judges its dates. */
#include "creds/identity.h"

#include "base/text.h"

Identity *identity_new(GVariant *chain, GError **error)
{
    g_autoptr(GPtrArray) certificates = chain_parse(chain, error);
    g_autoptr(Identity) identity = g_new0(Identity, 1);

    if (!certificates)
        return NULL;
    for (unsigned i = 0; i < certificates->len; i++) {
        if (!x509_check(gnutls_pcert_import_x509(&identity->chain[i], certificates->pdata[i], 0),
                        CAUSE_NO_CREDENTIALS, "unusable certificate", error))
            return NULL;
        identity->length++;
    }
    identity->subject = x509_subject(certificates->pdata[0]);
    identity->validity = x509_validity(certificates);
    return g_steal_pointer(&identity);
}

void identity_free(Identity *identity)
{
    if (!identity)
        return;
    for (unsigned i = 0; i < identity->length; i++)
        gnutls_pcert_deinit(&identity->chain[i]);
    g_free(identity->subject);
    g_free(identity);
}

char *identity_date_problem(const Identity *identity, int64_t now)
{
    bool expired = now > identity->validity.until;
    g_autofree char *date = NULL;

    if (!expired && now >= identity->validity.from)
        return NULL;
    date = text_date(expired ? identity->validity.until : identity->validity.from);
    return g_strdup_printf("our certificate \"%s\"%s %s %s, so peers will refuse it",
                           identity->subject, identity->length > 1 ? " or one of its issuers" : "",
                           expired ? "expired on" : "is not valid before", date);
}
