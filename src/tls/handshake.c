// SPDX-License-Identifier: GPL-2.0-or-later
#include "tls/handshake.h"

#include "base/text.h"
#include "tls/dtls_engines.h"
#include "tls/gnutls/engine.h"
#include "tls/session/dtls.h"
#include "tls/wire/alerts.h"

static bool start(Session *session)
{
    if (session->params.role == ROLE_CLIENT && !session_require_credentials(session))
        return false;
    session->engine = session->params.datagram ? dtls_first_engine(session) : &engine_gnutls;
    return session->engine && session->engine->start(session);
}

static void note_success(Session *session)
{
    g_autofree char *caveat = NULL;

    /* A TLS 1.3 client is done before the server has judged it, so this is its only warning. */
    if (session->identity)
        caveat = snapshot_identity_problem(session->context->snapshot, session->identity_profile,
                                           session->identity->identity);
    TEXT_SET(session->outcome.detail, caveat ? caveat : session->verdict->caveat);
    session->outcome.certified = session->peer != NULL;
    session->outcome.by_dane = session->verdict->by_dane;
    session->outcome.cause = CAUSE_NONE;
}

/*
 * Runs the handshake itself. After STEP_DONE the keys are in @keys, and the peer has been judged.
 */
static Step run_engine(Session *session, TrafficKeys *keys)
{
    Step step = session->engine ? STEP_DONE : session_find_tlsa(session);

    if (step != STEP_DONE)
        return step;
    if (!session->engine && !start(session))
        return STEP_FAILED;
    step = session->engine->step(session);
    if (step != STEP_DONE || session->error)
        return step;
    if (!session->engine->finish(session, keys) || !session_judge_finished(session))
        return STEP_FAILED;
    return STEP_DONE;
}

static Step finish_after_ocsp(Session *session, TrafficKeys *keys)
{
    Step step = session_check_ocsp(session);

    if (step == STEP_DONE)
        note_success(session);
    else if (!session->held_keys)
        session->held_keys = g_memdup2(keys, sizeof(*keys));
    return step;
}

static Step step_or_send_alert(Session *session, TrafficKeys *keys)
{
    gnutls_alert_description_t alert;
    Step step = STEP_DONE;

    if (session->held_keys)
        *keys = *session->held_keys;
    else
        step = run_engine(session, keys);
    if (step == STEP_DONE && !session->error)
        step = finish_after_ocsp(session, keys);
    if (step != STEP_FAILED && !session->error)
        return step;

    g_assert(session->error);
    /* A client chooses its certificate before it has judged the server, and sends it only after. */
    if (session->params.role == ROLE_CLIENT && !session->peer)
        *session->outcome.local_identity = '\0';
    if (session->engine && alerts_for_cause(cause_of(session->error), &alert))
        session->engine->send_alert(session, alert);
    return STEP_FAILED;
}

Step handshake_step(Session *session, TrafficKeys *keys)
{
    Step step = step_or_send_alert(session, keys);

    return session->params.datagram ? dtls_end_step(session, step) : step;
}
