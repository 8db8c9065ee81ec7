// SPDX-License-Identifier: GPL-2.0-or-later
/* Which engine does a DTLS handshake, and what holds for both. */
#pragma once

#include "tls/engine.h"

/* Loads what DTLS needs beyond TLS. For DTLS workers, before their sandbox closes. */
void dtls_prepare(void);

/* The engine to start with, or NULL if the session has failed. */
const Engine *dtls_first_engine(Session *session);

/* Ends each session_step(): sends what it wrote, and acts on the state of the socket. */
Step dtls_end_step(Session *session, Step step);

/* Sends a fatal alert, for a side that has no keys yet. */
void dtls_send_plain_alert(Session *session, gnutls_alert_description_t alert);

/* What a handshake is waiting for while no record has come; NULL once one has. */
const char *dtls_silence(const Session *session);

#define DTLS_NO_COOKIE "the client did not return our cookie; can our datagrams reach it?"
