// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds a path from a peer's certificate to the trust store. libcrypto would try only the first
 * issuer that has the right name. Peers send cross-certificates and strays, and two CAs can share a
 * name, so each candidate path is offered to it in turn.
 */
#pragma once

#include "creds/snapshot.h"
#include "verify/peer.h"

typedef struct {
    /*
     * These are X509 that belong to the peer or to the trust store, with the peer's own first. If
     * the store also has CAs above the anchor, they follow it: their CRLs, deny rules and name
     * constraints hold however much of its chain the peer sends.
     */
    GPtrArray *certificates;
    Validity validity; /* This is of the certificates up to the anchor. */

    /* Each of these is NULL where nothing is wrong. */
    GError *fault; /* With this set, the certificates are linked only by their names. */
    GError *dates;
    GError *purpose;
    bool issuer_unknown; /* That is the fault. */
} Path;

/* Returns the best path under the trust store of @profile at the time @now. It is never NULL. */
Path *path_find(const Snapshot *snapshot, const Profile *profile, const Peer *peer, int64_t now);
void path_free(Path *path);

/* Returns the certificate whose key is known to have signed the one at @depth, or NULL. */
X509 *path_signer(const Path *path, unsigned depth);

IssuerSet path_issuers(const Path *path);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Path, path_free)
