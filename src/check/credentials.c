// SPDX-License-Identifier: GPL-2.0-or-later
/* Looks ahead at the dates of all that has loaded, and judges our chains as a peer would. */
#include "check/credentials.h"

#include "base/text.h"
#include "creds/bundle.h"
#include "creds/crl.h"
#include "tls/verify.h"

#include <time.h>

#define DAY ((int64_t)24 * 60 * 60)
#define CERTIFICATE_NOTICE (30 * DAY)
#define CRL_NOTICE DAY

/* A store with more is a bundle of public CAs, some of which are always near their end. */
#define MAX_ANCHORS_CHECKED 32

/* One material under examination, with the section that findings about it name. */
typedef struct {
    const Snapshot *snapshot;
    const Profile *profile;
    Material *material;
} Item;

G_GNUC_PRINTF(3, 4)
static void note(const Item *item, Severity severity, const char *format, ...)
{
    g_autofree char *text = NULL;
    va_list args;

    va_start(args, format);
    text = g_strdup_vprintf(format, args);
    va_end(args);
    problems_add(item->snapshot->problems, severity, "%s: [%s] %s: %s",
                 item->snapshot->config->path, item->profile->section, item->material->source,
                 text);
}

/* Certificates that live for hours are always within a month of their end. */
static void check_expiry(const Item *item, gnutls_x509_crt_t certificate)
{
    int64_t until = gnutls_x509_crt_get_expiration_time(certificate), left = until - time(NULL);
    int64_t lifetime = until - gnutls_x509_crt_get_activation_time(certificate);
    g_autofree char *name = x509_subject(certificate);
    g_autofree char *date = text_date(until);

    if (left >= 0 && left < MIN(CERTIFICATE_NOTICE, lifetime / 4))
        note(item, SEVERITY_WARNING, "certificate \"%s\" expires soon, on %s; renew it", name,
             date);
}

static void check_anchor(const Item *item, GBytes *bytes, Severity if_expired)
{
    gnutls_datum_t der = datum_of_bytes(bytes);
    g_auto(gnutls_x509_crt_t) anchor = x509_parse(&der, CAUSE_NO_CREDENTIALS, NULL);

    if (anchor && gnutls_x509_crt_get_expiration_time(anchor) < time(NULL)) {
        g_autofree char *date = text_date(gnutls_x509_crt_get_expiration_time(anchor));
        g_autofree char *name = x509_subject(anchor);

        note(item, if_expired, "certificate \"%s\" expired on %s; replace it", name, date);
    } else if (anchor) {
        check_expiry(item, anchor);
    }
}

static void check_anchors(const Item *item)
{
    const char *path = item->profile->truststore;
    g_autoptr(Stamps) stamps = stamps_new();
    g_autoptr(Secret) file = path ? file_read(path, ANCHORS_MAX_BYTES, stamps, NULL) : NULL;
    g_autoptr(GPtrArray) anchors = file ? bundle_certificates(file, NULL) : NULL;

    for (unsigned i = 0; anchors && anchors->len <= MAX_ANCHORS_CHECKED && i < anchors->len; i++)
        check_anchor(item, anchors->pdata[i],
                     anchors->len == 1 ? SEVERITY_ERROR : SEVERITY_WARNING);
}

static void check_crl(const Item *item)
{
    int64_t due = crl_next_update(item->material->data), now = time(NULL);

    if (due >= now && due - now < CRL_NOTICE) {
        g_autofree char *date = text_date(due);

        note(item, SEVERITY_WARNING, "expires soon, on %s; fetch a newer one", date);
    }
}

static void faults_clear(ChainFaults *faults)
{
    g_clear_error(&faults->path);
    g_clear_error(&faults->revocation);
    g_clear_error(&faults->dates);
    g_clear_error(&faults->purpose);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ChainFaults, faults_clear)

/* Judges our chain as would a peer that trusts what @trusting does. False if that cannot tell. */
static bool check_as_peer(const Item *item, const Peer *us, const Profile *trusting)
{
    g_autoptr(GPtrArray) certificates = g_ptr_array_new();
    g_auto(ChainFaults) faults = { 0 };
    Profile peer = *trusting;

    peer.role = item->profile->role == ROLE_CLIENT ? ROLE_SERVER : ROLE_CLIENT;
    faults = verify_chain(us, item->snapshot, &peer, certificates);
    if (faults.issuer_unknown || cause_of(faults.path) == CAUSE_NO_CREDENTIALS)
        return false;
    if (faults.path)
        note(item, SEVERITY_ERROR, "%s; reissue it, or mend its chain", faults.path->message);
    if (cause_of(faults.revocation) == CAUSE_CERT_REVOKED)
        note(item, SEVERITY_ERROR, "%s; get a new one", faults.revocation->message);
    if (faults.purpose)
        note(item, SEVERITY_ERROR, "%s; reissue it", faults.purpose->message);
    return true;
}

/* With no anchor to verify against, each certificate can still be held against the next. */
static void check_links(const Item *item, const Peer *us)
{
    for (unsigned i = 0; i + 1 < us->chain->len; i++) {
        gnutls_x509_crt_t issuer = us->chain->pdata[i + 1];
        unsigned status;

        if (gnutls_x509_crt_check_issuer(us->chain->pdata[i], issuer) &&
            (gnutls_x509_crt_verify(us->chain->pdata[i], &issuer, 1,
                                    GNUTLS_VERIFY_DISABLE_TIME_CHECKS, &status) < 0 ||
             status != 0)) {
            g_autofree char *name = x509_subject(issuer);

            note(
                item, SEVERITY_ERROR,
                "the chain is broken at \"%s\", which did not sign what precedes it or is no CA; put the right certificate there",
                name);
        }
    }
}

/* Peers may trust a CA that this host does not, so an unknown one is only a warning. */
static void check_chain(const Item *item, const Peer *us)
{
    const GPtrArray *profiles = item->snapshot->config->profiles;
    g_autofree char *issuer = x509_issuer(us->chain->pdata[us->chain->len - 1]);

    if (check_as_peer(item, us, item->profile) ||
        check_as_peer(item, us, profiles->pdata[ROLE_CLIENT]) ||
        check_as_peer(item, us, profiles->pdata[ROLE_SERVER]))
        return;
    check_links(item, us);
    note(
        item, SEVERITY_WARNING,
        "the chain ends at the issuer \"%s\", which this host does not trust; unless peers do, add the intermediate certificates to the file",
        issuer);
}

static void check_identity(const Item *item)
{
    const Identity *identity = material_identity(item->material, NULL);
    gnutls_datum_t chain[CHAIN_MAX_CERTIFICATES];
    g_autoptr(Peer) us = NULL;

    for (unsigned i = 0; identity && i < identity->length; i++)
        chain[i] = identity->chain[i].cert;
    us = identity ? peer_parse(chain, identity->length, NULL) : NULL;
    if (!us)
        return;
    for (unsigned i = 0; i < us->chain->len; i++)
        check_expiry(item, us->chain->pdata[i]);
    check_chain(item, us);
}

/* The loader has reported what did not load, and what has expired. */
static void check_material(const Item *item, Slot slot)
{
    if (material_awaits_token(item->material))
        note(item, SEVERITY_WARNING,
             "not checked, as only the daemon talks to tokens; see tlshdctl status");
    else if (!item->material->data)
        return;
    else if (slot == SLOT_ANCHORS)
        check_anchors(item);
    else if (slot == SLOT_CRL)
        check_crl(item);
    else
        check_identity(item);
}

void credentials_check(const Snapshot *snapshot)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) seen_as_server = g_hash_table_new(NULL, NULL);

    for (unsigned i = 0; i < snapshot->config->profiles->len; i++) {
        const Profile *profile = snapshot->config->profiles->pdata[i];

        for (Slot slot = 0; slot < N_SLOTS; slot++) {
            const Item item = { snapshot, profile, snapshot_material(snapshot, profile, slot) };
            /* One certificate may suit one role and not the other. */
            bool serves = profile->role == ROLE_SERVER && slot >= SLOT_IDENTITY;

            if (item.material && g_hash_table_add(serves ? seen_as_server : seen, item.material))
                check_material(&item, slot);
        }
    }
}
