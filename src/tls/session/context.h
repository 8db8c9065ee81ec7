// SPDX-License-Identifier: GPL-2.0-or-later
/* A Context holds what all handshakes under one snapshot share. Each part is built on first use. */
#pragma once

#include "creds/snapshot.h"

/* Takes a line for SSLKEYLOGFILE. */
typedef void (*KeyLog)(const char *label, const gnutls_datum_t *client_random,
                       const gnutls_datum_t *secret);

typedef struct {
    Snapshot *snapshot;
    /* This maps a profile, a transport and a mode to a gnutls_priority_t. */
    GHashTable *priorities;
    /* These are a client's tickets, or NULL. They are kept here so that a reload discards them. */
    Cache *tickets;
    KeyLog keylog; /* This is NULL unless SSLKEYLOGFILE is set. */
} Context;

Context *context_new(Snapshot *snapshot, KeyLog keylog);
Context *context_ref(Context *context);
void context_unref(Context *context);

/* Returns the versions and algorithms for a handshake. The result belongs to @context. */
MUST_CHECK gnutls_priority_t context_priority(Context *context, const Profile *profile,
                                              const HandshakeParams *params, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Context, context_unref)
