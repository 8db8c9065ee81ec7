// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Decides whether a peer is accepted. This needs no live handshake, so a trial connection and one
 * that was made long ago get exactly the checks that a new one gets. One failure does not stop the
 * other checks, so an expired certificate is also reported as revoked. If the chain is untrusted,
 * the purpose is not checked, and during a handshake neither are the pins and rules.
 */
#pragma once

#include "verify/dane.h"
#include "verify/ocsp.h"
#include "verify/path.h"

/* The checks are in the order in which their failures are best fixed. */
typedef enum {
    CHECK_CERTIFICATE, /* The peer showed a certificate, if it must. */
    CHECK_DANE,
    CHECK_CHAIN, /* A path leads from it to the trust store. */
    CHECK_REVOCATION,
    CHECK_DATES,
    CHECK_PURPOSE,
    CHECK_NAME,
    CHECK_PIN,
    CHECK_ADDRESS, /* A client's certificate lists the address that the client comes from. */
    CHECK_ALPN,
    CHECK_RULES,
    CHECK_OCSP,
    N_CHECKS
} Check;

/*
 * Evidence is what a handshake showed of the peer. A string that does not apply is NULL or empty.
 */
typedef struct {
    const Peer *peer; /* This is NULL if it showed no certificate. */
    const char *psk_identity;
    const char *alpn;  /* This is the protocol that was negotiated. */
    bool alpn_pending; /* The handshake has not come that far, so that check is skipped. */
    /* A peer is waiting, so no time is spent on the rules and tags of an untrusted chain. */
    bool in_handshake;
    int64_t time;     /* This is the Unix time to judge at, or 0 for now. */
    const Tlsa *tlsa; /* These are the server's usable TLSA records, or NULL. */
    /* In a recheck, this says that a TLSA record matched during the handshake. */
    bool matched_dane;
} Evidence;

typedef struct {
    const Profile *profile;    /* This is the section that applied. It belongs to the snapshot. */
    bool applies[N_CHECKS];    /* This is false where there was nothing to check. */
    GError *failure[N_CHECKS]; /* This is NULL unless the check failed. */
    char **tags; /* These are sorted, and never NULL. If the chain failed, they are only a claim. */
    char *caveat;     /* This says which certificate no CRL covers, if that is tolerated. */
    bool is_unlisted; /* CHECK_RULES failed, and only because no allow rule matches. */
    bool by_dane;    /* A TLSA record took the place of the chain, its dates, its names and CRLs. */
    OcspCheck *ocsp; /* If this is not NULL, the verdict is not whole until verdict_add_ocsp(). */

    /* These are of the path of a peer that showed a certificate. */
    Validity validity;
    IssuerSet issuers; /* No CRL of any other issuer has a say in the verdict. */
} Verdict;

/* This never returns NULL. It works on the supervisor's snapshot as on a worker's. */
Verdict *judge_peer(const Snapshot *snapshot, const HandshakeParams *params,
                    const Evidence *evidence);
void verdict_free(Verdict *verdict);

/* Makes up for Evidence.alpn_pending, once @alpn is known. */
void verdict_add_alpn(Verdict *verdict, const HandshakeParams *params, const char *alpn);

/*
 * Call it once the responses are in verdict->ocsp. @no_response says why there is none, or is NULL.
 */
void verdict_add_ocsp(Verdict *verdict, const GError *no_response);

/* Returns the first failure, or NULL if the peer is accepted. */
const GError *verdict_error(const Verdict *verdict);

/*
 * Returns why the peer is revoked or denied by the rules, or NULL. A CRL that did not load is
 * neither.
 */
const GError *verdict_ban(const Verdict *verdict);

/*
 * Gives the time when the peer's path expires, and the time from which that is near. Both are 0 if
 * no dates count.
 */
void verdict_get_expiry(const Verdict *verdict, int64_t *expires, int64_t *notice);

/* Returns a name such as "chain" or "revocation". Programs read these, so they must not change. */
const char *check_name(Check check);

/*
 * Returns the name that a client expects of its server, without a final dot; else the server's
 * address.
 */
char *judge_expected_name(const Profile *profile, const HandshakeParams *params);

/* Returns the ALPN protocol that we offer or answer, or NULL. */
const char *judge_alpn(const Profile *profile, const HandshakeParams *params);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Verdict, verdict_free)
