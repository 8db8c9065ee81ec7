// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * tlshdctl probe: a handshake as the daemon would make it, by the same code, and one request over
 * it. No byte from the server is read until the private keys are in another process and this one is
 * confined as a worker is. This is the state that its stages share; command.c runs them.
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
    uint64_t timeout_us; /* for each stage */
    char *config_path;   /* This is NULL for the default. */
    char *config_note;   /* This says how that was chosen, or is NULL. */
    Snapshot *snapshot;
    Secret *psk;
    char *psk_identity;
    int signer; /* a socket to the process that has the keys */
    LookupClient lookups;
    int fd;
    bool addressed; /* terms.peer is set */
    Session *session;

    ProbeStage stage; /* the last that was begun */
    GError *error;    /* why that failed */
} Probe;
