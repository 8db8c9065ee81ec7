// SPDX-License-Identifier: GPL-2.0-or-later
/* Looks ahead at the dates of all that has loaded, and judges our chains as a peer would. */
#include "check/credentials.h"

#include "base/text.h"
#include "verify/revocation.h"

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
static void note(const Item *item, ProblemKind kind, const char *format, ...)
{
    g_autofree char *text = NULL;
    va_list args;

    va_start(args, format);
    text = g_strdup_vprintf(format, args);
    va_end(args);
    problems_add(item->snapshot->problems, kind, "%s: [%s] %s: %s", item->snapshot->config->path,
                 item->profile->section, item->material->source, text);
}

/* Certificates that live for hours are always within a month of their end. */
static void check_expiry(const Item *item, const X509 *certificate, ProblemKind kind)
{
    Validity validity = certificate_validity(certificate);
    int64_t left = validity.until - time(NULL), lifetime = validity.until - validity.from;
    g_autofree char *name = certificate_subject(certificate);
    g_autofree char *date = text_date(validity.until);

    if (left >= 0 && left < MIN(CERTIFICATE_NOTICE, lifetime / 4))
        note(item, kind, "certificate \"%s\" expires soon, on %s; renew it", name, date);
}

static void check_anchor(const Item *item, const X509 *anchor, ProblemKind if_expired)
{
    int64_t until = certificate_validity(anchor).until;

    if (until < time(NULL)) {
        g_autofree char *date = text_date(until);
        g_autofree char *name = certificate_subject(anchor);

        note(item, if_expired, "certificate \"%s\" expired on %s; replace it", name, date);
    } else {
        check_expiry(item, anchor, PROBLEM_CA_EXPIRING);
    }
}

static void check_anchors(const Item *item)
{
    Anchors *anchors = material_anchors(item->material);
    unsigned count = anchors_count(anchors);

    if (!item->profile->truststore || count > MAX_ANCHORS_CHECKED)
        return;
    for (unsigned i = 0; i < count; i++)
        check_anchor(item, anchors_get(anchors, i),
                     count == 1 ? PROBLEM_TRUSTSTORE_EXPIRED : PROBLEM_CA_EXPIRED);
}

static void check_crl(const Item *item)
{
    int64_t due = crl_validity(crls_first_due(material_crls(item->material))).until;
    int64_t now = time(NULL);

    if (due >= now && due - now < CRL_NOTICE) {
        g_autofree char *date = text_date(due);

        note(item, PROBLEM_CRL_EXPIRING, "expires soon, on %s; fetch a newer one", date);
    }
}

/* Judges our chain as would a peer that trusts what @trusting does. False if that cannot tell. */
static bool check_as_peer(const Item *item, const Peer *us, const Profile *trusting)
{
    const Profile *server = item->snapshot->config->profiles->pdata[ROLE_SERVER];
    g_autoptr(GError) revoked = NULL;
    g_autofree char *caveat = NULL;
    g_autoptr(Path) path = NULL;
    Profile peer = *trusting;

    peer.role = item->profile->role == ROLE_CLIENT ? ROLE_SERVER : ROLE_CLIENT;
    peer.accept_server_auth = server->accept_server_auth;
    path = path_find(item->snapshot, &peer, us, time(NULL));
    if (path->issuer_unknown || cause_of(path->fault) == CAUSE_NO_CREDENTIALS)
        return false;
    if (path->fault)
        note(item, PROBLEM_CHAIN_INVALID, "%s; reissue it, or mend its chain",
             path->fault->message);
    if (!revocation_check(item->snapshot, &peer, us, path, time(NULL), &caveat, &revoked) &&
        cause_of(revoked) == CAUSE_CERT_REVOKED)
        note(item, PROBLEM_CERTIFICATE_REVOKED, "%s; get a new one", revoked->message);
    if (path->purpose)
        note(item, PROBLEM_CERTIFICATE_PURPOSE, "%s; reissue it", path->purpose->message);
    return true;
}

/* With no anchor to verify against, each certificate can still be held against the next. */
static void check_links(const Item *item, const Peer *us)
{
    for (unsigned i = 0; i + 1 < us->chain->len; i++) {
        X509 *certificate = us->chain->pdata[i], *issuer = us->chain->pdata[i + 1];

        if (certificate_names_issuer(certificate, issuer) &&
            (!X509_check_ca(issuer) || !certificate_is_signed_by(certificate, issuer))) {
            g_autofree char *name = certificate_subject(issuer);

            note(
                item, PROBLEM_CHAIN_INVALID,
                "the chain is broken at \"%s\", which did not sign what precedes it or is no CA; put the right certificate there",
                name);
        }
    }
}

/* Peers may trust a CA that this host does not, so an unknown one is only a warning. */
static void check_chain(const Item *item, const Peer *us)
{
    const GPtrArray *profiles = item->snapshot->config->profiles;
    g_autofree char *issuer = certificate_issuer(us->chain->pdata[us->chain->len - 1]);

    if (check_as_peer(item, us, item->profile) ||
        check_as_peer(item, us, profiles->pdata[ROLE_CLIENT]) ||
        check_as_peer(item, us, profiles->pdata[ROLE_SERVER]))
        return;
    check_links(item, us);
    note(
        item, PROBLEM_CHAIN_UNTRUSTED,
        "the chain ends at the issuer \"%s\", which this host does not trust; unless peers do, add the intermediate certificates to the file",
        issuer);
}

static void check_identity(const Item *item)
{
    const Identity *identity = material_identity(item->material, NULL);
    g_autoptr(Peer) us = identity ? peer_of_certificates(identity->certificates, NULL) : NULL;
    unsigned needed;

    if (!us)
        return;
    needed = snapshot_identity_needed(item->snapshot, item->profile, identity);
    for (unsigned i = 0; i < needed; i++)
        check_expiry(item, us->chain->pdata[i], PROBLEM_CERTIFICATE_EXPIRING);
    check_chain(item, us);
}

/* The loader has reported what did not load, and what has expired. */
static void check_material(const Item *item, Slot slot)
{
    if (material_awaits_token(item->material))
        note(item, PROBLEM_TOKEN_UNCHECKED,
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
