// SPDX-License-Identifier: GPL-2.0-or-later
/* Looks ahead at the dates of all that has loaded, and judges our chains as a peer would. */
#include "findings/credentials.h"

#include "base/text.h"
#include "config/origin.h"
#include "verify/claims.h"
#include "verify/revocation.h"

#include <time.h>

#define CRL_NOTICE_S ((int64_t)24 * 60 * 60)

/* A store with more is a bundle of public CAs, some of which are always near their end. */
#define MAX_ANCHORS_CHECKED 32

/* This is one credential under examination, with the section that messages about it name. */
typedef struct {
    const Snapshot *snapshot;
    const Profile *profile;
    Credential *credential;
    int64_t *expires; /* This is lowered to the end of each part that is needed. */
} Item;

G_GNUC_PRINTF(3, 4)
static void note(const Item *item, ProblemKind kind, const char *format, ...)
{
    g_autofree char *text = NULL, *named = NULL, *placed = NULL;
    va_list args;

    va_start(args, format);
    text = g_strdup_vprintf(format, args);
    va_end(args);
    named = g_strconcat(item->credential->source, ": ", text, NULL);
    placed = origin_describe(item->snapshot->config, item->profile, named);
    problems_add(item->snapshot->problems, kind, "%s", placed);
}

/*
 * Returns whether the end of @validity is near, counting from @notice. Each date calls for a new
 * look.
 */
static bool ends_soon(const Item *item, Validity validity, int64_t notice)
{
    int64_t now = time(NULL);

    if (validity.until == INT64_MAX)
        return false;
    *item->expires = MIN(*item->expires, validity.until);
    stamps_expire_at(item->snapshot->stamps, validity.from);
    stamps_expire_at(item->snapshot->stamps, notice);
    stamps_expire_at(item->snapshot->stamps, validity.until + 1);
    return now >= notice && now <= validity.until;
}

static void check_expiry(const Item *item, const X509 *certificate, ProblemKind kind)
{
    Validity validity = certificate_validity(certificate);

    if (ends_soon(item, validity, validity_notice(validity))) {
        g_autofree char *name = certificate_subject(certificate);
        g_autofree char *date = text_date(validity.until);

        note(item, kind, "certificate \"%s\" expires soon, on %s; renew it", name, date);
    }
}

static void check_anchor(const Item *item, const X509 *anchor, ProblemKind if_expired)
{
    int64_t until = certificate_validity(anchor).until;

    check_expiry(item, anchor, PROBLEM_CA_EXPIRING);
    if (until < time(NULL)) {
        g_autofree char *date = text_date(until);
        g_autofree char *name = certificate_subject(anchor);

        note(item, if_expired, "certificate \"%s\" expired on %s; replace it", name, date);
    }
}

/*
 * Returns the certificate in @anchors with the name and key of @anchor that goes on for longest
 * after it.
 */
static X509 *latest_renewal(Anchors *anchors, X509 *anchor)
{
    g_autoptr(GPtrArray) named = anchors_named(anchors, X509_get_subject_name(anchor));

    for (unsigned i = 0; i < named->len; i++) {
        Validity old = certificate_validity(anchor), new = certificate_validity(named->pdata[i]);

        if (new.until > old.until &&new.from <= MAX(old.until, time(NULL)) &&
            X509_PUBKEY_eq(X509_get_X509_PUBKEY(anchor), X509_get_X509_PUBKEY(named->pdata[i])) ==
                1)
            anchor = named->pdata[i];
    }
    return anchor;
}

/* In any other store, an anchor counts only as a part of our own path, or of a live peer's. */
static bool is_checked_whole(const Profile *profile, Anchors *anchors)
{
    return profile->truststore && anchors_count(anchors) <= MAX_ANCHORS_CHECKED;
}

static bool has_issuer_in(Anchors *anchors, X509 *anchor)
{
    g_autoptr(GPtrArray) named = anchors_named(anchors, X509_get_issuer_name(anchor));

    for (unsigned i = 0; i < named->len; i++) {
        if (certificate_names_issuer(anchor, named->pdata[i]))
            return true;
    }
    return false;
}

/* Returns whether @anchors has the top of another hierarchy, which might be above @anchor. */
static bool has_other_top(Anchors *anchors, X509 *anchor)
{
    for (unsigned i = 0; i < anchors_count(anchors); i++) {
        X509 *other = anchors_get(anchors, i);

        if (X509_check_ca(other) && X509_subject_name_cmp(other, anchor) != 0 &&
            (certificate_names_issuer(other, other) ||
             (!has_issuer_in(anchors, other) && X509_issuer_name_cmp(other, anchor) != 0)))
            return true;
    }
    return false;
}

static bool denies_cas(const Config *config)
{
    for (unsigned i = 0; i < config->profiles->len; i++) {
        if (rules_kinds(((const Profile *)config->profiles->pdata[i])->deny) & CLAIMS_CA_KINDS)
            return true;
    }
    return false;
}

/*
 * A peer can hide what is above a gap in the store by sending less. Sites also trust one
 * intermediate CA on purpose, so nothing is said where no CA above it could matter.
 */
static void check_gap(const Item *item, Anchors *anchors, X509 *anchor)
{
    g_autofree char *subject = NULL;
    g_autofree char *issuer = NULL;

    if (has_issuer_in(anchors, anchor) ||
        !(denies_cas(item->snapshot->config) || has_other_top(anchors, anchor)))
        return;
    subject = certificate_subject(anchor);
    issuer = certificate_issuer(anchor);
    note(
        item, PROBLEM_CA_MISSING,
        "has certificate \"%s\" but not its issuer \"%s\", so deny rules, CRLs and name constraints further up may not reach its peers; add that issuer if you trust all that it issues",
        subject, issuer);
}

static void check_anchors(const Item *item)
{
    Anchors *anchors = credential_anchors(item->credential);
    unsigned count = anchors_count(anchors);

    for (unsigned i = 0; is_checked_whole(item->profile, anchors) && i < count; i++) {
        X509 *anchor = anchors_get(anchors, i);

        if (latest_renewal(anchors, anchor) != anchor)
            continue;
        check_anchor(item, anchor, count == 1 ? PROBLEM_TRUSTSTORE_EXPIRED : PROBLEM_CA_EXPIRED);
        check_gap(item, anchors, anchor);
    }
}

static void check_crl(const Item *item)
{
    Validity validity = crl_validity(crls_first_due(credential_crls(item->credential)));
    /* A CRL that is issued daily is always in its last day. */
    int64_t notice = MAX(validity.until - CRL_NOTICE_S, validity_notice(validity));

    if (ends_soon(item, validity, notice)) {
        g_autofree char *date = text_date(validity.until);

        note(item, PROBLEM_CRL_EXPIRING, "expires soon, on %s; fetch a newer one", date);
    }
}

/* Checks the dates of the CAs that our path takes from the trust store of @trusting. */
static void check_path_dates(const Item *item, const Peer *us, const Path *path,
                             const Profile *trusting)
{
    Anchors *anchors =
        credential_anchors(snapshot_credential(item->snapshot, trusting, SLOT_ANCHORS));

    for (unsigned i = 1; i < path->certificates->len; i++) {
        X509 *ca = path->certificates->pdata[i];

        if (g_ptr_array_find(us->chain, ca, NULL))
            continue;
        ca = latest_renewal(anchors, ca);
        if (is_checked_whole(trusting, anchors))
            *item->expires = MIN(*item->expires, certificate_validity(ca).until);
        else
            check_anchor(item, ca, PROBLEM_CA_EXPIRED);
    }
}

/* This is what has been found wrong with our chain so far, so that each fault is reported once. */
typedef struct {
    bool is_known; /* One of them has its CA. */
    bool is_revoked;
    bool lacks_store; /* One of them has no trust store to judge by, which is reported elsewhere. */
} Opinion;

/* Judges our chain as would a peer that has the trust store and the CRLs of @trusting. */
static void check_as_peer(const Item *item, const Peer *us, const Profile *trusting,
                          Opinion *opinion)
{
    const Profile *server = item->snapshot->config->profiles->pdata[ROLE_SERVER];
    g_autoptr(GError) revoked = NULL;
    g_autofree char *caveat = NULL;
    g_autoptr(Path) path = NULL;
    Profile peer = *trusting;

    peer.role = item->profile->role == ROLE_CLIENT ? ROLE_SERVER : ROLE_CLIENT;
    peer.accept_server_auth = server->accept_server_auth;
    if (!snapshot_require(item->snapshot, &peer, SLOT_ANCHORS, NULL)) {
        opinion->lacks_store = true;
        return;
    }
    path = path_find(item->snapshot, &peer, us, time(NULL));
    if (!opinion->is_revoked &&
        !revocation_check(item->snapshot, &peer, us, path, time(NULL), &caveat, &revoked) &&
        cause_of(revoked) == CAUSE_CERT_REVOKED) {
        note(item, PROBLEM_CERTIFICATE_REVOKED, "%s; get a new one", revoked->message);
        opinion->is_revoked = true;
    }
    if (opinion->is_known || path->issuer_unknown)
        return;
    opinion->is_known = true;
    if (path->fault)
        note(item, PROBLEM_CHAIN_INVALID, "%s; reissue it, or fix its chain", path->fault->message);
    else
        check_path_dates(item, us, path, trusting);
    if (path->purpose)
        note(item, PROBLEM_CERTIFICATE_PURPOSE, "%s; reissue it", path->purpose->message);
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
                "the chain is broken at \"%s\", which did not sign the certificate before it, or is not a CA; put the right certificate there",
                name);
        }
    }
}

/* Peers may trust a CA that this host does not, so an unknown one is only a warning. */
static void check_chain(const Item *item, const Peer *us)
{
    const GPtrArray *profiles = item->snapshot->config->profiles;
    g_autofree char *issuer = certificate_issuer(us->chain->pdata[us->chain->len - 1]);
    Opinion opinion = { 0 };

    check_as_peer(item, us, item->profile, &opinion);
    for (Role role = 0; role < N_ROLES; role++) {
        if (profiles->pdata[role] != item->profile)
            check_as_peer(item, us, profiles->pdata[role], &opinion);
    }
    if (opinion.is_known)
        return;
    check_links(item, us);
    if (opinion.lacks_store)
        return;
    note(
        item, PROBLEM_CHAIN_UNTRUSTED,
        "the chain ends at the issuer \"%s\", which this host does not trust; if peers do not trust it either, add the intermediate certificates to the file",
        issuer);
}

static void check_identity(const Item *item)
{
    const Identity *identity = credential_identity(item->credential, NULL);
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
static void check_credential(const Item *item, Slot slot)
{
    if (slot == SLOT_ANCHORS)
        check_anchors(item);
    else if (slot == SLOT_CRL)
        check_crl(item);
    else
        check_identity(item);
}

void credentials_check(const Snapshot *snapshot)
{
    /* These map each credential to its first slot's expiry. */
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) seen_as_server = g_hash_table_new(NULL, NULL);

    g_array_set_size(snapshot->expiries, snapshot->slots->len);
    for (unsigned i = 0; i < snapshot->slots->len; i++) {
        const Item item = { snapshot, snapshot->config->profiles->pdata[i / N_SLOTS],
                            snapshot->slots->pdata[i],
                            &g_array_index(snapshot->expiries, int64_t, i) };
        Slot slot = i % N_SLOTS;
        /* One certificate may suit one role and not the other. */
        GHashTable *table =
            item.profile->role == ROLE_SERVER && slot >= SLOT_IDENTITY ? seen_as_server : seen;
        const int64_t *known = g_hash_table_lookup(table, item.credential);

        if (known) {
            *item.expires = *known;
        } else if (item.credential && item.credential->data) {
            *item.expires = INT64_MAX;
            check_credential(&item, slot);
            if (*item.expires == INT64_MAX)
                *item.expires = 0;
            g_hash_table_insert(table, item.credential, item.expires);
        }
    }
}
