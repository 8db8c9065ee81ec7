// SPDX-License-Identifier: GPL-2.0-or-later
/* All DTLS engines take these steps on their wire. */
#include "tls/session/dtls.h"

#include "base/loop.h"
#include "tls/session/failure.h"
#include "tls/session/session.h"

#include <errno.h>

/*
 * This is past the numbers of any records that went before, so that no client takes the alert for a
 * replay.
 */
#define PLAIN_ALERT_SEQUENCE 0x10000

void dtls_send_plain_alert(Session *session, gnutls_alert_description_t alert)
{
    g_autoptr(GByteArray) record = g_byte_array_new();

    record_append_header(record, CONTENT_ALERT, PLAIN_ALERT_SEQUENCE, 2);
    record_append_number(record, 1, GNUTLS_AL_FATAL);
    record_append_number(record, 1, alert);
    wire_write(session->wire, record->data, record->len);
}

const char *dtls_silence(const Session *session)
{
    if (session->wire->records > 0)
        return NULL;
    if (session->wire->heard)
        return "what the peer sent is not a DTLS handshake";
    return session->params.role == ROLE_CLIENT ? PROGRESS_SERVER_SILENT : PROGRESS_CLIENT_SILENT;
}

Step dtls_end_step(Session *session, Step step)
{
    int errnum = session->wire->errnum;
    bool more = wire_end_turn(session->wire);

    if (step != STEP_READ)
        return step;
    /* An error that only this turn's sending found is acted on after one more look for an alert. */
    if (more || errnum != session->wire->errnum) {
        session->wake_us = loop_now_us();
        return STEP_READ;
    }
    if (!errnum)
        return STEP_READ;
    session_failf(session, CAUSE_PEER_CLOSED, "%s: %s",
                  errnum == ECONNREFUSED ? "nothing listens on the peer's UDP port"
                                         : "the consumer gave up the socket",
                  session->engine->progress(session));
    return STEP_FAILED;
}
