// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * tlshdctl probe shakes hands with the daemon's own code, and makes one request over the
 * connection. No byte from the server is read until the private keys are in another process and
 * this one is confined as a worker is. This is the state that its stages share; command.c runs
 * them.
 */
#pragma once

#include "ctl/lookups.h"
#include "tls/session/session.h"

typedef enum {
    STAGE_CREDENTIALS,
    STAGE_CONNECT,
    STAGE_STARTTLS,
    STAGE_HANDSHAKE,
    STAGE_REQUEST,
    N_STAGES
} ProbeStage;

typedef struct {
    HandshakeParams params;
    uint16_t port;
    uint64_t timeout_us; /* Each stage gets this much time. */
    char *config_path;   /* This is NULL for the default. */
    char *config_note;   /* This says how that was chosen, or is NULL. */
    Snapshot *snapshot;
    Secret *psk;
    char *psk_identity;
    int signer; /* This is a socket to the process that has the keys. */
    LookupClient lookups;
    int fd;
    bool addressed; /* params.peer has been set. */
    Session *session;

    ProbeStage stage; /* This is the last stage that was begun. */
    GError *error;    /* This says why that stage failed. */
} Probe;
