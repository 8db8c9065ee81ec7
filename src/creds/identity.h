// SPDX-License-Identifier: GPL-2.0-or-later
/* One of this host's certificate chains, ready for handshakes. Its key is with a signer. */
#pragma once

#include "base/handshake.h"
#include "creds/chain.h"

typedef struct {
    gnutls_pcert_st chain[CHAIN_MAX_CERTIFICATES];
    unsigned length;
    char *subject;
    Validity validity; /* of the whole chain */
} Identity;

/* @chain is a CHAIN_TYPE. */
MUST_CHECK Identity *identity_new(GVariant *chain, GError **error);
void identity_free(Identity *identity);

/* Why peers will refuse @identity at the time @now, or NULL if its dates are good. */
char *identity_date_problem(const Identity *identity, int64_t now);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Identity, identity_free)
