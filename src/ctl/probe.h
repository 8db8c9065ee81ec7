// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * tlshdctl probe: a handshake as the daemon would make it, by the same code, and one request over
 * it. No byte from the server is read until the private keys are in another process and this one is
 * confined as a worker is.
 */
#pragma once

#include "tls/session.h"

typedef enum {
    STAGE_CREDENTIALS,
    STAGE_CONNECT,
    STAGE_STARTTLS,
    STAGE_HANDSHAKE,
    STAGE_REQUEST,
    N_STAGES
} ProbeStage;

typedef struct {
    Terms terms;
    uint16_t port;
    uint64_t timeout_us; /* for each stage */
    Snapshot *snapshot;
    Secret *psk;
    char *psk_identity;
    int signer; /* a socket to the process that has the keys */
    int fd;
    bool addressed; /* terms.peer is set */
    Session *session;

    ProbeStage stage; /* the last that was begun */
    GError *error;    /* why that failed */
} Probe;

/* probe_keys.c */

/* Sets the PSK. @wanted is a key's serial, its identity, a subsystem's NQN, or NULL for any. */
MUST_CHECK bool probe_find_psk(Probe *probe, const char *wanted, GError **error);

/* probe_signer.c */

/* Starts a process that will sign once, and leaves in the snapshot only what a worker would get. */
MUST_CHECK bool probe_part_with_keys(Probe *probe, const char *config_path, GError **error);
extern const SessionHooks probe_hooks;

/* Gives up root, the file system and all but a few system calls. */
MUST_CHECK bool probe_confine(GError **error);

/* probe_wire.c */

MUST_CHECK bool probe_connect(Probe *probe, GError **error);

/* RFC 9289's call that asks an RPC server to start TLS. */
MUST_CHECK bool probe_start_tls(Probe *probe, GError **error);
MUST_CHECK bool probe_shake_hands(Probe *probe, GError **error);

/* A TLS 1.3 client finishes before it is judged. Only an answer shows that it was accepted. */
MUST_CHECK bool probe_request(Probe *probe, GError **error);

/* probe_report.c */

void probe_print(const Probe *probe);
void probe_print_json(const Probe *probe);
