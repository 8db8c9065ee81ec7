// SPDX-License-Identifier: GPL-2.0-or-later
/* A session's life: starting its engine, judging its peer, and failing or finishing. */
#include "tls/session.h"

#include "base/text.h"
#include "tls/alerts.h"
#include "tls/dtls.h"
#include "tls/dtls_engines.h"
#include "tls/gnutls/engine.h"

Session *session_new(Context *context, const Terms *terms, int fd, const SessionHooks *hooks,
                     void *owner)
{
    Session *session = g_new0(Session, 1);

    session->terms = *terms;
    session->fd = fd;
    session->wire = terms->datagram ? wire_new(fd) : NULL;
    session->context = context_ref(context);
    session->hooks = hooks;
    session->owner = owner;
    session->profile = config_profile(context->snapshot->config, terms);
    session->identity_profile = session->profile;
    TEXT_SET(session->outcome.section, session->profile->section);
    return session;
}

void session_free(Session *session)
{
    if (session->engine)
        session->engine->free(session);
    g_clear_pointer(&session->wire, wire_free);
    g_clear_pointer(&session->peer, peer_free);
    g_clear_pointer(&session->verdict, verdict_free);
    g_clear_error(&session->error);
    g_clear_error(&session->no_answer);
    g_free(session->tlsa);
    g_clear_pointer(&session->staple, g_bytes_unref);
    if (session->held_keys)
        traffic_keys_wipe(session->held_keys);
    g_free(session->held_keys);
    material_unref(session->own_identity);
    secret_free(session->psk);
    secret_free(session->ticket_key);
    context_unref(session->context);
    g_free(session);
}

void session_fail(Session *session, GError *error)
{
    if (session->error) {
        g_error_free(error);
        return;
    }
    session->error = error;
    outcome_set_error(&session->outcome, error);
}

void session_failf(Session *session, Cause cause, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    session_fail(session, g_error_new_valist(CAUSE_ERROR, (int)cause, format, args));
    va_end(args);
}

void session_time_out(Session *session)
{
    if (session->is_waiting && session->has_asked[LOOKUP_OCSP])
        session_failf(session, CAUSE_OCSP_UNAVAILABLE,
                      "timed out: the OCSP responder has not answered");
    else if (session->is_waiting)
        session_failf(session, CAUSE_DNS_UNAVAILABLE,
                      "timed out: the lookup of TLSA records has not ended");
    else
        session_failf(session, CAUSE_TIMEOUT, "timed out: %s",
                      session->engine ? session->engine->progress(session) : "it never started");
}

char *session_server_name(const Session *session)
{
    g_autofree char *name = judge_expected_name(session->profile, &session->terms);
    Address address;

    if (session->tlsa)
        return g_strdup(session->tlsa->base);
    return address_parse(&address, name) ? NULL : g_steal_pointer(&name);
}

const char *session_alpn(const Session *session)
{
    if (*session->terms.program.alpn)
        return session->terms.program.alpn;
    return judge_alpn(session->profile, &session->terms);
}

static bool follow_verdict(Session *session)
{
    const GError *error = verdict_error(session->verdict);

    if (error)
        session_fail(session, g_error_copy(error));
    return !error;
}

static bool judge(Session *session, const Peer *peer, bool finished)
{
    Outcome *outcome = &session->outcome;
    const Evidence evidence = {
        .peer = peer,
        .psk_identity = session->terms.mode == MODE_PSK ? outcome->identity : NULL,
        .alpn = outcome->alpn,
        .alpn_pending = !finished,
        .in_handshake = true,
        .tlsa = session->tlsa,
    };
    g_autofree char *tags = NULL;

    g_clear_pointer(&session->verdict, verdict_free);
    session->verdict = judge_peer(session->context->snapshot, &session->terms, &evidence);
    tags = g_strjoinv(",", session->verdict->tags);
    TEXT_SET(outcome->tags, tags);
    return follow_verdict(session);
}

bool session_verify_peer(Session *session, const gnutls_datum_t *chain, unsigned length)
{
    g_autoptr(Peer) peer = NULL;
    GError *error = NULL;

    if (length > 0) {
        peer = peer_parse(chain, length, &error);
        if (!peer) {
            session_fail(session, error);
            return false;
        }
        TEXT_SET(session->outcome.identity, peer->subject);
        peer_identify(peer, &session->outcome.certificate);
    }
    if (!judge(session, peer, false))
        return false;
    g_clear_pointer(&session->peer, peer_free);
    session->peer = g_steal_pointer(&peer);
    return true;
}

/* Whatever the mode and the engine, no keys leave a session without passing through here. */
static bool judge_finished(Session *session)
{
    if (!session->peer)
        return judge(session, NULL, true);
    /* A chain is costly to check, so one that was accepted on arrival is not checked again. */
    verdict_add_alpn(session->verdict, &session->terms, session->outcome.alpn);
    return follow_verdict(session);
}

static bool start(Session *session)
{
    if (session->terms.role == ROLE_CLIENT && !session_require_credentials(session))
        return false;
    session->engine = session->terms.datagram ? dtls_first_engine(session) : &engine_gnutls;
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

/* Runs the handshake itself. After STEP_DONE the keys are in @keys, and the peer has been judged.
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
    return session->engine->finish(session, keys) && judge_finished(session) ? STEP_DONE
                                                                             : STEP_FAILED;
}

static Step release_keys(Session *session, TrafficKeys *keys)
{
    Step step = session_check_ocsp(session);

    if (step == STEP_DONE)
        note_success(session);
    else if (!session->held_keys)
        session->held_keys = g_memdup2(keys, sizeof(*keys));
    return step;
}

static Step advance(Session *session, TrafficKeys *keys)
{
    gnutls_alert_description_t alert;
    Step step = STEP_DONE;

    if (session->held_keys)
        *keys = *session->held_keys;
    else
        step = run_engine(session, keys);
    if (step == STEP_DONE && !session->error)
        step = release_keys(session, keys);
    if (step != STEP_FAILED && !session->error)
        return step;

    g_assert(session->error);
    /* A client chooses its certificate before it has judged the server, and sends it only after. */
    if (session->terms.role == ROLE_CLIENT && !session->peer)
        *session->outcome.local_identity = '\0';
    if (session->engine && alerts_for_cause(cause_of(session->error), &alert))
        session->engine->send_alert(session, alert);
    return STEP_FAILED;
}

Step session_step(Session *session, TrafficKeys *keys)
{
    Step step = advance(session, keys);

    return session->terms.datagram ? dtls_end_step(session, step) : step;
}
