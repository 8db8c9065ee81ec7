// SPDX-License-Identifier: GPL-2.0-or-later
/* Checks a snapshot's credentials against each other and against the clock. */
#include "creds/advice.h"

#include "base/text.h"
#include "config/origin.h"

#include <time.h>

void advice_add_warnings(Snapshot *snapshot, const Profile *profile, const GPtrArray *warnings)
{
    for (unsigned i = 0; i < warnings->len; i++) {
        const Problem *warning = warnings->pdata[i];
        g_autofree char *text = origin_describe(snapshot->config, profile, warning->text);

        problems_add(snapshot->problems, warning->kind, "%s", text);
    }
}

static bool has_certificate(const Profile *profile)
{
    return profile->certificate[IDENTITY_CLASSICAL] || profile->certificate[IDENTITY_POST_QUANTUM];
}

/*
 * Warns of a server that is set up for certificates but has none, or that trusts every public CA.
 */
static void advise_server(Snapshot *snapshot)
{
    const Config *config = snapshot->config;
    const Profile *server = config->profiles->pdata[ROLE_SERVER], *on_system_trust = NULL;
    bool serves = false, is_meant_to = false;

    for (unsigned i = 0; i < config->profiles->len; i++) {
        const Profile *profile = config->profiles->pdata[i];

        if (profile->role != ROLE_SERVER)
            continue;
        is_meant_to |= profile->truststore || profile->crls || profile->require_certificate;
        serves |= has_certificate(profile);
        if (has_certificate(profile) && !profile->truststore && !on_system_trust)
            on_system_trust = profile->by_sni ? server : profile;
    }
    if (is_meant_to && !serves)
        problems_add(
            snapshot->problems, PROBLEM_NO_SERVER_CERTIFICATE,
            "%s: [%s] has no x509.certificate, so an NFS server on this host cannot use TLS",
            config->path, server->section);
    if (on_system_trust)
        problems_add(
            snapshot->problems, PROBLEM_SYSTEM_TRUST,
            "%s: [%s] has no x509.truststore, so a certificate from any public CA in the system's store counts as mTLS; name your own CA",
            config->path, on_system_trust->section);
}

/* A client needs no settings at all, so the daemon also warns when it sees such a mount. */
static void advise_client(Snapshot *snapshot)
{
    const Config *config = snapshot->config;

    for (unsigned i = 0; i < config->profiles->len; i++) {
        const Profile *profile = config->profiles->pdata[i];

        if (profile->role == ROLE_CLIENT && !profile->truststore && config->dane != DANE_REQUIRE &&
            (has_certificate(profile) || profile->crls || profile->name)) {
            problems_add(snapshot->problems, PROBLEM_SYSTEM_TRUST, ADVICE_CLIENT_ON_SYSTEM_TRUST,
                         config->path, profile->section);
            return;
        }
    }
}

static const Identity *identity_in(const Snapshot *snapshot, const Profile *profile, Slot slot)
{
    Credential *credential = snapshot_credential(snapshot, profile, slot);

    return credential && credential->data ? credential_identity(credential, NULL) : NULL;
}

static void advise_identity(const Snapshot *snapshot, const Profile *profile, IdentityKind kind,
                            GPtrArray *warnings)
{
    const Identity *identity = identity_in(snapshot, profile, SLOT_IDENTITY + kind);
    g_autofree char *dates =
        identity ? snapshot_identity_problem(snapshot, profile, identity) : NULL;
    g_autofree char *shown = token_redact(profile->certificate[kind]);

    if (dates)
        problems_add(warnings, PROBLEM_CERTIFICATE_EXPIRED, "x509.%scertificate %s: %s; renew it",
                     kind == IDENTITY_POST_QUANTUM ? "pq." : "", shown, dates);
}

static void advise_crl_dates(Snapshot *snapshot, const Profile *profile, const GPtrArray *crls,
                             GPtrArray *warnings)
{
    Crl *first = crls_first_due(crls);
    int64_t due = crl_validity(first).until;
    g_autofree char *date = text_date(due);

    if (due < time(NULL))
        problems_add(warnings, PROBLEM_CRL_EXPIRED,
                     "x509.crl %s: expired on %s; %s fetch a newer one", first->path, date,
                     profile->strict_revocation ? "the peers that it covered are refused, so"
                                                : "it still applies, but");
    if (due < INT64_MAX)
        stamps_expire_at(snapshot->stamps, due + 1);
}

/* This host's own intermediate CAs are most likely those that its peers send, too. */
static GPtrArray *own_certificates(const Snapshot *snapshot, const Profile *profile)
{
    GPtrArray *certificates = g_ptr_array_new();

    for (Slot slot = SLOT_IDENTITY; slot < N_SLOTS; slot++) {
        const Identity *identity = identity_in(snapshot, profile, slot);

        if (identity)
            g_ptr_array_extend(certificates, identity->certificates, NULL, NULL);
    }
    return certificates;
}

static void advise_revocation(Snapshot *snapshot, const Profile *profile, GPtrArray *warnings)
{
    const Credential *store = snapshot_credential(snapshot, profile, SLOT_ANCHORS);
    Credential *crls = snapshot_credential(snapshot, profile, SLOT_CRL);
    g_autoptr(GPtrArray) own = NULL;
    g_autoptr(Anchors) anchors = NULL;

    if (!crls && profile->strict_revocation)
        problems_add(
            warnings, PROBLEM_CRL_REQUIRED,
            "has x509.revocation = strict and no x509.crl, so every certificate from a CA is refused; name the CRLs");
    if (!crls || !crls->data || !store->data)
        return;
    advise_crl_dates(snapshot, profile, credential_crls(crls), warnings);
    /* This parses every anchor, and a copy of the store lets go of them afterwards. */
    anchors = anchors_new(store->data);
    own = own_certificates(snapshot, profile);
    crls_check_coverage(credential_crls(crls), anchors, own, warnings);
}

/*
 * Many sections share their credentials. Each credential gets its advice once, under the first of
 * them.
 */
static bool is_first_use(GHashTable *seen, const void *first, const void *second, int more)
{
    return g_hash_table_add(seen, g_strdup_printf("%p %p %d", first, second, more));
}

static void advise_profile(Snapshot *snapshot, const Profile *profile, GHashTable *seen)
{
    g_autoptr(GPtrArray) warnings = problems_new();

    for (IdentityKind kind = 0; kind < N_IDENTITIES; kind++) {
        if (is_first_use(seen, snapshot_credential(snapshot, profile, SLOT_IDENTITY + kind), NULL,
                         0))
            advise_identity(snapshot, profile, kind, warnings);
    }
    if (is_first_use(seen, snapshot_credential(snapshot, profile, SLOT_ANCHORS),
                     snapshot_credential(snapshot, profile, SLOT_CRL), profile->strict_revocation))
        advise_revocation(snapshot, profile, warnings);
    advice_add_warnings(snapshot, profile, warnings);
}

void advice_add(Snapshot *snapshot)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const Config *config = snapshot->config;

    for (unsigned i = 0; i < config->profiles->len; i++)
        advise_profile(snapshot, config->profiles->pdata[i], seen);
    advise_client(snapshot);
    advise_server(snapshot);
}
