// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A TLS library, as a session sees it. A function that fails calls session_fail() first.
 *
 * An engine reads no byte past the handshake's last record, since those cannot be handed back to
 * the kernel, and passes MSG_DONTWAIT and MSG_NOSIGNAL, since the socket's own mode is not ours.
 */
#pragma once

#include "tls/session.h"

struct Engine {
    /* Sets session->engine_state. */
    bool (*start)(Session *session);

    Step (*step)(Session *session);

    /*
     * After STEP_DONE: passes the peer's certificates to session_verify_peer() if that has not
     * been done, confirms that a PSK was used where one was asked for, names the protocol, suite,
     * group and ALPN in the outcome, and exports the keys.
     */
    bool (*finish)(Session *session, TrafficKeys *keys);

    /* Sends a fatal alert, if it can without waiting. */
    void (*send_alert)(Session *session, gnutls_alert_description_t alert);

    /* What the handshake is waiting for, as in "the peer sent nothing". */
    const char *(*progress)(const Session *session);

    /* Called whether or not start() succeeded. */
    void (*free)(Session *session);
};
