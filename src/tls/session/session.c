// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes and frees a session, records its failure, and has its peer judged. */
#include "tls/session/session.h"

#include "base/text.h"

Session *session_new(Context *context, const HandshakeParams *params, int fd,
                     const SessionHooks *hooks, void *owner)
{
    Session *session = g_new0(Session, 1);

    session->params = *params;
    session->fd = fd;
    session->wire = params->datagram ? wire_new(fd) : NULL;
    session->context = context_ref(context);
    session->hooks = hooks;
    session->owner = owner;
    session->profile = config_profile(context->snapshot->config, params);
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
    credential_unref(session->request_identity);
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
    g_autofree char *name = judge_expected_name(session->profile, &session->params);
    Address address;

    if (session->tlsa)
        return g_strdup(session->tlsa->base);
    return address_parse(&address, name) ? NULL : g_steal_pointer(&name);
}

const char *session_alpn(const Session *session)
{
    if (*session->params.program.alpn)
        return session->params.program.alpn;
    return judge_alpn(session->profile, &session->params);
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
        .psk_identity = session->params.mode == MODE_PSK ? outcome->identity : NULL,
        .alpn = outcome->alpn,
        .alpn_pending = !finished,
        .in_handshake = true,
        .tlsa = session->tlsa,
    };
    g_autofree char *tags = NULL;

    g_clear_pointer(&session->verdict, verdict_free);
    session->verdict = judge_peer(session->context->snapshot, &session->params, &evidence);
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

bool session_judge_finished(Session *session)
{
    if (!session->peer)
        return judge(session, NULL, true);
    /* A chain is costly to check, so one that was accepted on arrival is not checked again. */
    verdict_add_alpn(session->verdict, &session->params, session->outcome.alpn);
    return follow_verdict(session);
}
