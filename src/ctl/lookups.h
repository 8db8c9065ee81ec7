// SPDX-License-Identifier: GPL-2.0-or-later
/* Asks tlshd-fetch directly and waits for its answer, for the commands verify and probe. */
#pragma once

#include "creds/snapshot.h"
#include "verify/peer.h"

typedef struct {
    int fd;        /* This is -1 if the service could not be reached, */
    GError *error; /* If there is no connection, this says why. */
} LookupClient;

/* Connects, and hands @snapshot over. A failure shows only when something is asked. */
LookupClient lookup_client_open(const Snapshot *snapshot);
void lookup_client_clear(LookupClient *client);

/* Returns the OCSP response about @subject and @peer, or without those the server's Tlsa. */
GBytes *lookup_client_ask(const LookupClient *client, const HandshakeParams *params,
                          const OcspSubject *subject, const Peer *peer, uint64_t deadline_us,
                          GError **error);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LookupClient, lookup_client_clear)
