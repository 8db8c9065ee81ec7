// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Runs a session's handshake. It never waits for the peer: the session's owner calls
 * handshake_step() whenever the socket or a timer says so. Calls go down this list, and never up:
 *
 *   tls/          starts the right engine, and releases the keys once the peer is accepted
 *   tls/gnutls/   the engine for TLS 1.3 and DTLS 1.2
 *   tls/nss/      the engine for DTLS 1.3
 *   tls/session/  the state of a handshake, and what both engines share
 *   tls/wire/     the bytes on the wire: hellos, alerts, DTLS records, datagrams and cookies
 */
#pragma once

#include "tls/session/session.h"

/* Moves the handshake on. STEP_DONE fills in @keys. It and STEP_FAILED complete the outcome. */
Step handshake_step(Session *session, TrafficKeys *keys);
