// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A CRL travels over plain HTTP, so anyone on the path can answer with another that a trusted CA
 * has signed. A download must therefore be the successor of the installed list, and not only
 * genuine.
 */
#include "fetch/crl_download.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "creds/bundle.h"
#include "creds/certificate.h"
#include "creds/crl_urls.h"
#include "creds/crls.h"
#include "fetch/http.h"

/* A CA's clock may be this far ahead of ours. */
#define CLOCK_SKEW_S 300

/* Last-Modified has whole seconds, so a file that young could change again under the same date. */
#define SETTLED_S 60

/* The sections that want the list may trust different CAs. */
typedef struct {
    const char *path;
    char **urls;
    const X509_NAME *issuer;
    GPtrArray *signers;
    Crl *installed;
    GBytes *installed_der;
} DownloadTarget;

static void target_clear(DownloadTarget *target)
{
    g_strfreev(target->urls);
    g_ptr_array_unref(target->signers);
    g_clear_pointer(&target->installed, crl_free);
    g_clear_pointer(&target->installed_der, g_bytes_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DownloadTarget, target_clear)

static void add_section(DownloadTarget *target, const Snapshot *snapshot, const Profile *profile)
{
    g_autoptr(GPtrArray) downloads = crl_urls_list(snapshot, profile);

    for (unsigned i = 0; i < downloads->len; i++) {
        CrlDownload *download = downloads->pdata[i];

        if (!g_str_equal(download->path, target->path))
            continue;
        if (!target->urls)
            target->urls = g_steal_pointer(&download->urls);
        if (download->issuer)
            target->issuer = download->issuer;
        g_ptr_array_extend_and_steal(target->signers, crl_urls_signers(snapshot, profile));
    }
}

static Crl *parse(GBytes *der, const char *path, GError **error)
{
    GVariant *index = crl_index(der, path, error);

    return index ? crl_new(index) : NULL;
}

static bool has_known_signer(const DownloadTarget *target, Crl *crl)
{
    for (unsigned i = 0; i < target->signers->len; i++) {
        X509 *signer = target->signers->pdata[i];

        if (X509_get_key_usage(signer) & KU_CRL_SIGN && crl_is_signed_by(crl, signer))
            return true;
    }
    return false;
}

/* A file that is damaged, or is from a CA that is no longer trusted, is as good as none. */
static void read_installed(DownloadTarget *target)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(target->path, false, NULL);

    target->installed_der = file ? g_mapped_file_get_bytes(file) : NULL;
    target->installed = file ? parse(target->installed_der, target->path, NULL) : NULL;
    if (target->installed && !has_known_signer(target, target->installed))
        g_clear_pointer(&target->installed, crl_free);
}

/* Servers send DER, as RFC 5280 says, or PEM. */
static GBytes *only_crl_in(GBytes *body, GError **error)
{
    g_autoptr(Secret) file = secret_new(g_bytes_get_data(body, NULL), g_bytes_get_size(body));
    g_auto(Bundle) bundle = { 0 };

    if (!bundle_parse(&bundle, BUNDLE_CRLS, file, error) ||
        !bundle_require_objects(&bundle, file, error)) {
        g_prefix_error(error, "the answer is not a CRL: ");
        return NULL;
    }
    if (bundle.objects->len > 1)
        return config_error_null(error, "holds %u CRLs, and a URL must lead to one",
                                 bundle.objects->len);
    return g_bytes_ref(bundle.objects->pdata[0]);
}

static bool check_genuine(const DownloadTarget *target, Crl *crl, GError **error)
{
    const X509_NAME *name = X509_CRL_get_issuer(crl_header(crl));
    g_autofree char *issuer = name_shown(name);
    g_autofree char *date = text_date(crl_validity(crl).from);

    if (target->issuer && X509_NAME_cmp(name, target->issuer) != 0)
        return config_error(
            error,
            "the CRL is from \"%s\", which did not issue the certificate that names this URL",
            issuer);
    if (!has_known_signer(target, crl))
        return config_error(
            error,
            "the CRL of \"%s\" is not signed by a CA in the trust store or in this host's chain; if it is genuine, add its signer to x509.truststore",
            issuer);
    if (crl_validity(crl).from > time(NULL) + CLOCK_SKEW_S)
        return config_error(error, "the CRL of \"%s\" is not valid before %s; check the clocks",
                            issuer, date);
    return true;
}

static bool check_succession(const DownloadTarget *target, Crl *new, GError **error)
{
    Crl *old = target->installed;
    bool has_expired = crl_validity(old).until < time(NULL);
    bool same_name = X509_NAME_cmp(X509_CRL_get_issuer(crl_header(new)),
                                   X509_CRL_get_issuer(crl_header(old))) == 0;
    g_autofree char *date = text_date(crl_validity(new).from);

    /* A CA that has changed its key goes on with a new list, but the old one holds to its end. */
    if (!same_name || crl_is_delta(new) != crl_is_delta(old) ||
        (!crl_same_scope(new, old) && !has_expired))
        return config_error(
            error,
            "the CRL has another issuer, key or scope than the one in %s; if that is meant, remove that file",
            target->path);
    if (crl_validity(new).from < crl_validity(old).from ||
        (crl_same_scope(new, old) && crl_compare_numbers(new, old) < 0))
        return config_error(error, "the CRL was issued on %s, and is older than the installed one",
                            date);
    if (!has_expired && crl_validity(new).until < time(NULL))
        return config_error(error, "the CRL has expired, and the installed one has not");
    if (new->has_unknown_critical && !old->has_unknown_critical)
        return config_error(error, "the CRL has a critical extension that tlshd cannot read");
    return true;
}

static bool install(const DownloadTarget *target, const char *url, GBytes *der, CrlState *state,
                    GError **error)
{
    g_autoptr(Crl) crl = NULL;

    if (target->installed && g_bytes_equal(der, target->installed_der))
        return true;
    crl = parse(der, target->path, error);
    if (!crl || !check_genuine(target, crl, error) ||
        (target->installed && !check_succession(target, crl, error)))
        return false;
    if (!g_file_set_contents_full(
            target->path, g_bytes_get_data(der, NULL), (gssize)g_bytes_get_size(der),
            G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0644, error))
        return false;
    log_info("Installed the CRL from %s, with %zu entries, as %s", url, crl_count(crl),
             target->path);
    state->next_update = crl_validity(crl).until;
    return true;
}

static bool try_url(const DownloadTarget *target, const char *url, CrlState *state, GError **error)
{
    /* Mirrors have dates of their own. */
    bool may_be_conditional = target->installed && !target->urls[1];
    const HttpRequest request = { url, CRLS_MAX_BYTES,
                                  CRL_DOWNLOAD_TIMEOUT_S / (long)g_strv_length(target->urls),
                                  .unless_from = may_be_conditional ? state->modified : 0 };
    HttpResponse response;
    g_autoptr(GBytes) der = NULL;

    if (!http_fetch(&request, &response, error))
        return false;
    if (!response.body)
        return true;
    der = only_crl_in(response.body, error);
    g_bytes_unref(response.body);
    if (!der || !install(target, url, der, state, error))
        return false;
    state->modified = response.modified < time(NULL) - SETTLED_S ? response.modified : 0;
    return true;
}

bool crl_download(const Snapshot *snapshot, const char *path, CrlState *state, GError **error)
{
    g_auto(DownloadTarget) target = { path, .signers = g_ptr_array_new() };
    g_autoptr(GString) failures = g_string_new("");

    for (unsigned i = 0; i < snapshot->config->profiles->len; i++)
        add_section(&target, snapshot, snapshot->config->profiles->pdata[i]);
    if (!target.urls)
        return true;
    read_installed(&target);
    state->next_update = target.installed ? crl_validity(target.installed).until : 0;
    for (char **url = target.urls; *url; url++) {
        g_autoptr(GError) failure = NULL;

        if (try_url(&target, *url, state, &failure))
            return true;
        if (url != target.urls)
            g_string_append_printf(failures, "; and %s: ", *url);
        g_string_append(failures, failure->message);
    }
    return fail(error, CAUSE_CRL_UNAVAILABLE, "%s", failures->str);
}
