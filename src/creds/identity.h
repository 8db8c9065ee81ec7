// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * An Identity is one of this host's certificate chains, ready for handshakes. A signer has its key.
 */
#pragma once

#include "base/handshake.h"
#include "creds/anchors.h"
#include "creds/chain.h"

typedef struct {
    gnutls_pcert_st chain[CHAIN_MAX_CERTIFICATES];
    unsigned length;
    GPtrArray *certificates; /* This is the same chain, as X509. */
    char *subject;
    int64_t expires;   /* This is when our own certificate does. */
    Validity validity; /* This is of the whole chain, even parts that no peer needs. */
} Identity;

/* @chain is a CHAIN_TYPE. */
MUST_CHECK Identity *identity_new(GVariant *chain, GError **error);
void identity_free(Identity *identity);

/*
 * Returns how many of the certificates a peer needs, if it trusts the roots in @anchors. Those
 * after them are cross-certificates or strays. @anchors may be NULL.
 */
unsigned identity_needed(const Identity *identity, Anchors *anchors);

/* Returns why peers will refuse the first @count certificates at the time @now, or NULL. */
char *identity_date_problem(const Identity *identity, unsigned count, int64_t now);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Identity, identity_free)
