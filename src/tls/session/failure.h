// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Any engine can meet these failures. They are here so that the log words them alike for all
 * engines.
 */
#pragma once

#include "tls/session/session.h"

/* Each fails @session. */
void failure_alert_received(Session *session, gnutls_alert_description_t alert);
void failure_too_large(Session *session); /* The peer has sent more than HANDSHAKE_MAX_BYTES. */
void failure_psk_mismatch(Session *session);
void failure_psk_unused(Session *session);

/*
 * Returns a remark for a failure that an older GnuTLS's SHA-256 binder could explain; else empty.
 */
const char *failure_psk_hash_remark(const Session *session);

/* This says how far a handshake came, for Engine.progress. */
#define PROGRESS_SERVER_SILENT "the server did not answer our ClientHello"
#define PROGRESS_SERVER_STOPPED "the server's answer was incomplete"
#define PROGRESS_CLIENT_SILENT "the client sent nothing"
#define PROGRESS_CLIENT_STOPPED                                                                    \
    "the client did not finish after our answer, which it may have rejected"
#define PROGRESS_NO_COOKIE "the client did not return our cookie; can our datagrams reach it?"
