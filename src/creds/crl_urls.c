// SPDX-License-Identifier: GPL-2.0-or-later
/* Collects the configured URLs, and the distribution points of the configured certificates. */
#include "creds/crl_urls.h"

#include "creds/certificate.h"

#include <string.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CRL_DIST_POINTS, CRL_DIST_POINTS_free)

static void download_free(void *data)
{
    CrlDownload *download = data;

    g_strfreev(download->urls);
    g_free(download->path);
    g_free(download);
}

/* Takes @urls. */
static void add_download(GPtrArray *downloads, const Config *config, char **urls,
                         const X509_NAME *issuer)
{
    g_autofree char *hash = sha256_hex((Cursor){ (const uint8_t *)urls[0], strlen(urls[0]) });
    CrlDownload *download = g_new(CrlDownload, 1);

    *download = (CrlDownload){ urls, g_strdup_printf("%s/%.32s.crl", config->fetch_directory, hash),
                               issuer };
    for (unsigned i = 0; i < downloads->len; i++) {
        if (g_str_equal(((const CrlDownload *)downloads->pdata[i])->path, download->path)) {
            download_free(download);
            return;
        }
    }
    g_ptr_array_add(downloads, download);
}

static void add_urls(GStrvBuilder *urls, const GENERAL_NAMES *names)
{
    for (int i = 0; i < sk_GENERAL_NAME_num(names); i++) {
        g_autofree char *url = http_url_of(sk_GENERAL_NAME_value(names, i));

        if (url)
            g_strv_builder_add(urls, url);
    }
}

/* A point with reasons or an issuer of its own has only a part of the CA's list. */
static char **distribution_points(const X509 *certificate)
{
    g_autoptr(CRL_DIST_POINTS) points =
        X509_get_ext_d2i(certificate, NID_crl_distribution_points, NULL, NULL);
    g_autoptr(GStrvBuilder) urls = g_strv_builder_new();

    for (int i = 0; i < sk_DIST_POINT_num(points); i++) {
        const DIST_POINT *point = sk_DIST_POINT_value(points, i);

        if (point->distpoint && point->distpoint->type == 0 && !point->reasons && !point->CRLissuer)
            add_urls(urls, point->distpoint->name.fullname);
    }
    return g_strv_builder_end(urls);
}

GPtrArray *crl_urls_signers(const Snapshot *snapshot, const Profile *profile)
{
    Credential *store = snapshot_credential(snapshot, profile, SLOT_ANCHORS);
    GPtrArray *certificates = g_ptr_array_new();

    for (unsigned i = 0; store->data && i < anchors_count(credential_anchors(store)); i++)
        g_ptr_array_add(certificates, anchors_get(credential_anchors(store), i));
    for (Slot slot = SLOT_IDENTITY; slot < N_SLOTS; slot++) {
        Credential *credential = snapshot_credential(snapshot, profile, slot);
        const Identity *identity =
            credential && credential->data ? credential_identity(credential, NULL) : NULL;

        if (identity)
            g_ptr_array_extend(certificates, identity->certificates, NULL, NULL);
    }
    return certificates;
}

static bool has_issuer_among(X509 *certificate, const GPtrArray *certificates)
{
    for (unsigned i = 0; i < certificates->len; i++) {
        if (certificate_names_issuer(certificate, certificates->pdata[i]))
            return true;
    }
    return false;
}

/* Without the issuer's certificate a list could not be verified. The system's CAs are not ours. */
static void add_distribution_points(GPtrArray *downloads, const Snapshot *snapshot,
                                    const Profile *profile)
{
    g_autoptr(GPtrArray) certificates = crl_urls_signers(snapshot, profile);
    Credential *store = snapshot_credential(snapshot, profile, SLOT_ANCHORS);
    unsigned first =
        store->data && !profile->truststore ? anchors_count(credential_anchors(store)) : 0;

    for (unsigned i = first; i < certificates->len; i++) {
        g_auto(GStrv) urls = distribution_points(certificates->pdata[i]);

        if (*urls && has_issuer_among(certificates->pdata[i], certificates))
            add_download(downloads, snapshot->config, g_steal_pointer(&urls),
                         X509_get_issuer_name(certificates->pdata[i]));
    }
}

GPtrArray *crl_urls_list(const Snapshot *snapshot, const Profile *profile)
{
    GPtrArray *downloads = g_ptr_array_new_with_free_func(download_free);

    if (profile->by_sni)
        profile = profile->parent;
    for (char **url = profile->crl_urls; url && *url; url++) {
        if (g_str_equal(*url, CRL_URL_AUTO))
            add_distribution_points(downloads, snapshot, profile);
        else
            add_download(downloads, snapshot->config, g_strdupv((char *[]){ *url, NULL }), NULL);
    }
    return downloads;
}
