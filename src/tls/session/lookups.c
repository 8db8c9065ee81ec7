// SPDX-License-Identifier: GPL-2.0-or-later
/* Gets the two things that a session needs from the network: TLSA records, and an OCSP response. */
#include "tls/session/session.h"

#include "base/text.h"

static void ask(Session *session, const OcspSubject *subject)
{
    session->is_waiting = true;
    session->hooks->look_up(session->owner, subject, session->stapled_until != 0);
}

static void take_ocsp_response(Session *session, Cursor response, const char *origin)
{
    OcspCheck *check = session->verdict->ocsp;

    g_clear_error(&session->no_answer);
    ocsp_check_add(check, session->context->snapshot, response, &session->no_answer);
    if (check->status == V_OCSP_CERTSTATUS_GOOD && !*session->outcome.ocsp)
        TEXT_SET(session->outcome.ocsp, origin);
}

void session_take_answer(Session *session, Cursor answer, const GError *error)
{
    if (!session->is_waiting)
        return;
    session->is_waiting = false;
    if (answer.size > 0 && session->has_asked[LOOKUP_OCSP])
        take_ocsp_response(session, answer, "fetched");
    else if (answer.size > 0)
        session->tlsa = dane_records_copy(answer);
    /* An old response that no longer counts says less than why there is no new one. */
    if (error) {
        g_clear_error(&session->no_answer);
        session->no_answer = g_error_copy(error);
    }
}

Step session_find_tlsa(Session *session)
{
    const Config *config = session->context->snapshot->config;
    g_autoptr(GError) why = NULL;

    if (!dane_governs(config, &session->params))
        return STEP_DONE;
    if (!session->has_asked[LOOKUP_TLSA]) {
        g_autofree char *name = dane_name(config, &session->params, &session->no_answer);

        session->has_asked[LOOKUP_TLSA] = true;
        if (name)
            ask(session, NULL);
    }
    if (session->is_waiting)
        return STEP_ANSWER;

    /* Only a proof that there are no records lets the trust store decide. */
    why = g_steal_pointer(&session->no_answer);
    if (session->tlsa || (cause_of(why) == CAUSE_DANE_REQUIRED && config->dane != DANE_REQUIRE))
        return STEP_DONE;
    if (!why)
        session_failf(session, CAUSE_INTERNAL, "the TLSA records are malformed");
    else if (cause_of(why) == CAUSE_DANE_REQUIRED)
        session_failf(session, CAUSE_DANE_REQUIRED, "%s, and [authenticate] has dane = require",
                      why->message);
    else
        session_fail(session, g_steal_pointer(&why));
    return STEP_FAILED;
}

/* A peer that has been revoked since can still staple its last good response, so we ask anyway. */
static void start_ocsp(Session *session)
{
    OcspCheck *check = session->verdict->ocsp;
    OcspSubject subject = ocsp_check_subject(check, session->profile);

    session->has_asked[LOOKUP_OCSP] = true;
    if (session->staple)
        take_ocsp_response(session, cursor_of_bytes(session->staple), "stapled");
    if (check->status == V_OCSP_CERTSTATUS_GOOD)
        session->stapled_until = check->validity.until;
    if (subject.has_responder && check->status != V_OCSP_CERTSTATUS_REVOKED)
        ask(session, &subject);
}

Step session_check_ocsp(Session *session)
{
    Verdict *verdict = session->verdict;

    if (!verdict || !verdict->ocsp)
        return STEP_DONE;
    if (!session->has_asked[LOOKUP_OCSP])
        start_ocsp(session);
    if (session->is_waiting)
        return STEP_ANSWER;
    if (!verdict->applies[CHECK_OCSP])
        verdict_add_ocsp(verdict, session->no_answer);
    if (!verdict->failure[CHECK_OCSP])
        return STEP_DONE;
    *session->outcome.ocsp = '\0';
    session_fail(session, g_error_copy(verdict->failure[CHECK_OCSP]));
    return STEP_FAILED;
}
