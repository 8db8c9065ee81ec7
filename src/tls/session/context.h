// SPDX-License-Identifier: GPL-2.0-or-later
/* What all handshakes under one snapshot share, built on first use. */
#pragma once

#include "creds/snapshot.h"

/* Takes a line for SSLKEYLOGFILE. */
typedef void (*KeyLog)(const char *label, const gnutls_datum_t *client_random,
                       const gnutls_datum_t *secret);

typedef struct {
    Snapshot *snapshot;
    GHashTable *priorities; /* profile, transport and mode -> gnutls_priority_t */
    Cache *tickets;         /* a client's, or NULL; kept here so that a reload discards them */
    KeyLog keylog;          /* NULL unless SSLKEYLOGFILE is set */
} Context;

Context *context_new(Snapshot *snapshot, KeyLog keylog);
Context *context_ref(Context *context);
void context_unref(Context *context);

/* The versions and algorithms for a handshake. The result belongs to @context. */
MUST_CHECK gnutls_priority_t context_priority(Context *context, const Profile *profile,
                                              const HandshakeParams *params, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Context, context_unref)
