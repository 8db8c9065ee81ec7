// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns a chain into the form that GnuTLS sends, and judges its dates. */
#include "creds/identity.h"

#include "base/text.h"

#include <time.h>

Identity *identity_new(GVariant *chain, GError **error)
{
    g_autoptr(Identity) identity = g_new0(Identity, 1);

    identity->certificates = chain_parse(chain, error);
    if (!identity->certificates)
        return NULL;
    for (unsigned i = 0; i < identity->certificates->len; i++) {
        g_autoptr(GVariant) der = g_variant_get_child_value(chain, i);
        gnutls_datum_t bytes = datum_view(g_variant_get_data(der), g_variant_get_size(der));

        if (!x509_check(
                gnutls_pcert_import_x509_raw(&identity->chain[i], &bytes, GNUTLS_X509_FMT_DER, 0),
                CAUSE_NO_CREDENTIALS, "unusable certificate", error))
            return NULL;
        identity->length++;
    }
    identity->subject = certificate_subject(identity->certificates->pdata[0]);
    identity->expires = certificate_validity(identity->certificates->pdata[0]).until;
    identity->validity = certificates_validity(identity->certificates, identity->length);
    return g_steal_pointer(&identity);
}

void identity_free(Identity *identity)
{
    if (!identity)
        return;
    for (unsigned i = 0; i < identity->length; i++)
        gnutls_pcert_deinit(&identity->chain[i]);
    g_clear_pointer(&identity->certificates, g_ptr_array_unref);
    g_free(identity->subject);
    g_free(identity);
}

static bool is_issued_by_root(X509 *certificate, Anchors *anchors)
{
    g_autoptr(GPtrArray) named = anchors_named(anchors, X509_get_issuer_name(certificate));

    for (unsigned i = 0; i < named->len; i++) {
        X509 *anchor = named->pdata[i];

        if (certificate_names_issuer(certificate, anchor) &&
            certificate_names_issuer(anchor, anchor) &&
            validity_holds(certificate_validity(anchor), time(NULL)))
            return true;
    }
    return false;
}

unsigned identity_needed(const Identity *identity, Anchors *anchors)
{
    unsigned count = 1;

    for (; count < identity->length; count++) {
        X509 *last = identity->certificates->pdata[count - 1];

        if (certificate_names_issuer(last, last) || (anchors && is_issued_by_root(last, anchors)) ||
            !certificate_names_issuer(last, identity->certificates->pdata[count]))
            break;
    }
    return count;
}

char *identity_date_problem(const Identity *identity, unsigned count, int64_t now)
{
    for (unsigned i = 0; i < count; i++) {
        Validity validity = certificate_validity(identity->certificates->pdata[i]);
        bool expired = now > validity.until;
        g_autofree char *subject = NULL;
        g_autofree char *date = NULL;

        if (validity_holds(validity, now))
            continue;
        subject = certificate_subject(identity->certificates->pdata[i]);
        date = text_date(expired ? validity.until : validity.from);
        return g_strdup_printf("our %scertificate \"%s\" %s %s, so peers will refuse it",
                               i > 0 ? "CA " : "", subject,
                               expired ? "expired on" : "is not valid before", date);
    }
    return NULL;
}
