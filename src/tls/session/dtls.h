// SPDX-License-Identifier: GPL-2.0-or-later
/* These functions serve a DTLS handshake, whichever engine does it. */
#pragma once

#include "tls/session/session.h"

/* Ends each handshake_step(): sends what it wrote, and acts on the state of the socket. */
Step dtls_end_step(Session *session, Step step);

/* Sends a fatal alert, for a side that has no keys yet. */
void dtls_send_plain_alert(Session *session, gnutls_alert_description_t alert);

/* Returns what a handshake is waiting for while no record has come. Returns NULL once one has. */
const char *dtls_silence(const Session *session);
