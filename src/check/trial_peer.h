// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The far end of a trial handshake is plain GnuTLS in the checking process, with a certificate and
 * a PSK that are made for the occasion. It verifies our signature, but does not judge our chain.
 */
#pragma once

#include "config/profile.h"
#include "creds/x509.h"

#define TRIAL_PEER_NAME "trial.invalid"
#define TRIAL_PSK_IDENTITY "trial"

typedef struct {
    GBytes *certificate; /* This is self-signed, and in DER. */
    uint8_t psk[32];
    gnutls_certificate_credentials_t x509;
    gnutls_psk_client_credentials_t psk_client;
    gnutls_psk_server_credentials_t psk_server;
} TrialPeer;

/* Call trial_peer_clear() whether or not this succeeds. */
MUST_CHECK bool trial_peer_init(TrialPeer *peer, GError **error);
void trial_peer_clear(TrialPeer *peer);

/* Returns a session on the non-blocking @fd, which is to face this host's @profile in @mode. */
MUST_CHECK gnutls_session_t trial_peer_session(TrialPeer *peer, const Profile *profile, Mode mode,
                                               int fd, GError **error);

G_DEFINE_AUTO_CLEANUP_FREE_FUNC(gnutls_session_t, gnutls_deinit, NULL)
