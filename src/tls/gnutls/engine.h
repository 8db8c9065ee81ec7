// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * This engine does TLS 1.3 and DTLS 1.2 handshakes with GnuTLS. This folder's functions start with
 * gtls_, so that none is taken for the library's.
 */
#pragma once

#include "tls/session/session.h"

extern const Engine engine_gnutls;

/*
 * These two are for tlshdctl probe, which goes on to use the session itself. Both need a session on
 * TCP.
 */
gnutls_session_t gtls_session(const Session *session); /* This is NULL if it has not started. */
bool gtls_peer_was_silent(const Session *session);
