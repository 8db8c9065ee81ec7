// SPDX-License-Identifier: GPL-2.0-or-later
/* The checks on a peer's certificates. tls/judge.h puts them together. */
#pragma once

#include "creds/snapshot.h"

/* A peer's parsed certificates. Reference counted, and constant once verified. */
typedef struct {
    GPtrArray *chain; /* of gnutls_x509_crt_t, as sent; never empty */
    char *subject;
    CacheKey digest; /* of the whole chain */
} Peer;

MUST_CHECK Peer *peer_parse(const gnutls_datum_t *chain, unsigned length, GError **error);
Peer *peer_ref(Peer *peer);
void peer_unref(Peer *peer);

/* Each is NULL where nothing is wrong. The caller frees them. */
typedef struct {
    GError *path;
    GError *revocation;
    GError *dates;
    GError *purpose;
    bool issuer_unknown; /* that is the fault of the path */
} ChainFaults;

/*
 * Checks the path to an anchor of @profile, revocation, dates, and fitness for the peer's role.
 * Adds the chain and the anchors that issued any of it to @certificates, which only borrows them.
 */
MUST_CHECK ChainFaults verify_chain(const Peer *peer, const Snapshot *snapshot,
                                    const Profile *profile, GPtrArray *certificates);

/* @name is a DNS name or an address. */
bool verify_name(const Peer *peer, const char *name, GError **error);

/* Whether the certificate lists @address as a subject alternative name. */
bool verify_address(const Peer *peer, const Address *address, GError **error);

/* RFC 9289, section 5.2.1. */
bool verify_no_wildcard(const Peer *peer, const char *name, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Peer, peer_unref)
