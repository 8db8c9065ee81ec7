// SPDX-License-Identifier: GPL-2.0-or-later
/* The checks on a peer's certificates. tls/judge.h puts them together. */
#pragma once

#include "creds/snapshot.h"
#include "tls/peer.h"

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
