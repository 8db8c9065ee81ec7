// SPDX-License-Identifier: GPL-2.0-or-later
/* Sets up a GnuTLS session, steps it, and takes its keys. */
#include "tls/gnutls/engine.h"
#include "base/text.h"
#include "tls/gnutls/failure.h"
#include "tls/gnutls/state.h"
#include "tls/session/ciphers.h"
#include "tls/session/dtls.h"
#include "tls/session/failure.h"
#include "tls/session/padding.h"

#include <string.h>

/* After a HelloRetryRequest there is a second ClientHello, which must not change anything. */
static int on_client_hello(Session *session, GnutlsState *state, Cursor body)
{
    if (session->params.role != ROLE_SERVER)
        return 0;
    if (state->saw_hello) {
        Hello second = { 0 };

        /* The bytes of the first are gone, and the PSKs come with new binders. */
        hello_parse_client(&second, body, session->params.datagram);
        state->hello.psk_extension = second.psk_extension;
        return 0;
    }
    state->saw_hello = true;
    hello_parse_client(&state->hello, body, session->params.datagram);
    session->peer_never_pads = state->hello.never_pads;
    if (session_accept_hello(session, &state->hello))
        return gtls_resume_accept(session);
    return GNUTLS_E_USER_ERROR;
}

/* Runs before GnuTLS parses or sends each message. */
static int on_message(gnutls_session_t tls, unsigned type, unsigned when, unsigned incoming,
                      const gnutls_datum_t *message)
{
    Session *session = gnutls_session_get_ptr(tls);
    GnutlsState *state = session->engine_state;
    Cursor body = { message->data, message->size };

    if (type == GNUTLS_HANDSHAKE_SERVER_HELLO_DONE && !gtls_datagram_check_params(session))
        return GNUTLS_E_INSUFFICIENT_SECURITY;
    if (type == GNUTLS_HANDSHAKE_CERTIFICATE_REQUEST && !incoming)
        state->owes_proof = true;
    if (!incoming)
        return 0;
    if (type == GNUTLS_HANDSHAKE_CERTIFICATE_VERIFY)
        state->owes_proof = false;
    if (type == GNUTLS_HANDSHAKE_NEW_SESSION_TICKET)
        gtls_resume_note_ticket(state);
    if (type == GNUTLS_HANDSHAKE_ENCRYPTED_EXTENSIONS)
        hello_parse_extensions(&state->hello, body);
    return type == GNUTLS_HANDSHAKE_CLIENT_HELLO ? on_client_hello(session, state, body) : 0;
}

static int set_server_name(const Session *session, gnutls_session_t tls)
{
    g_autofree char *name = session_server_name(session);

    return name ? gnutls_server_name_set(tls, GNUTLS_NAME_DNS, name, strlen(name)) : 0;
}

static int set_alpn(const Session *session, gnutls_session_t tls)
{
    const char *alpn = session_alpn(session);
    gnutls_datum_t protocol = datum_view(alpn, alpn ? strlen(alpn) : 0);

    return alpn ? gnutls_alpn_set_protocols(tls, &protocol, 1, 0) : 0;
}

static int send_no_padding(gnutls_session_t tls, gnutls_buffer_t out)
{
    return gnutls_buffer_append_data(out, NO_PADDING_BODY, strlen(NO_PADDING_BODY));
}

/* Our server sends no answer. Taking one leaves room for a later release that does. */
static int ignore_extension(gnutls_session_t tls, const unsigned char *data, size_t size)
{
    return 0;
}

static int announce_no_padding(const Session *session, gnutls_session_t tls)
{
    if (!padding_announce_none(session))
        return 0;
    return gnutls_session_ext_register(
        tls, "no_padding", EXTENSION_NO_PADDING, GNUTLS_EXT_TLS, ignore_extension, send_no_padding,
        NULL, NULL, NULL, GNUTLS_EXT_FLAG_CLIENT_HELLO | GNUTLS_EXT_FLAG_EE | GNUTLS_EXT_FLAG_TLS);
}

static unsigned init_flags(const Session *session, gnutls_priority_t priority)
{
    unsigned flags = GNUTLS_NONBLOCK | GNUTLS_NO_AUTO_REKEY | GNUTLS_NO_AUTO_SEND_TICKET |
                     GNUTLS_NO_TICKETS_TLS12;

    /* A server turns tickets on when a client asks for one. */
    if (session->params.role == ROLE_SERVER || !gtls_resume_applies(session))
        flags |= GNUTLS_NO_TICKETS;
    if (session->params.datagram)
        flags |= GNUTLS_DATAGRAM;
    if (session->params.role == ROLE_SERVER)
        return flags | GNUTLS_SERVER;
    /* A second key share spares servers without the hybrid a round trip. Else one is enough. */
    return flags | GNUTLS_CLIENT |
           (ciphers_prefer_hybrid(priority) ? GNUTLS_KEY_SHARE_TOP2 : GNUTLS_KEY_SHARE_TOP);
}

static int log_key(gnutls_session_t tls, const char *label, const gnutls_datum_t *secret)
{
    const Session *session = gnutls_session_get_ptr(tls);
    gnutls_datum_t client_random;

    gnutls_session_get_random(tls, &client_random, NULL);
    session->context->keylog(label, &client_random, secret);
    return 0;
}

static void connect_callbacks(Session *session, gnutls_session_t tls)
{
    gnutls_session_set_ptr(tls, session);
    gnutls_transport_set_ptr(tls, session);
    if (session->params.datagram)
        gtls_datagram_connect(session);
    else
        gtls_stream_connect(session);
    gnutls_handshake_set_max_packet_length(tls, HANDSHAKE_MAX_BYTES);
    gnutls_handshake_set_hook_function(tls, GNUTLS_HANDSHAKE_ANY, GNUTLS_HOOK_PRE, on_message);
    if (session->context->keylog)
        gnutls_session_set_keylog_function(tls, log_key);
}

static int set_up(Session *session, GnutlsState *state, gnutls_priority_t priority)
{
    int result = gnutls_init(&state->tls, init_flags(session, priority));

    if (result < 0)
        return result;
    connect_callbacks(session, state->tls);
    result = gnutls_priority_set(state->tls, priority);
    if (result >= 0)
        result = set_alpn(session, state->tls);
    if (result >= 0)
        result = gtls_set_credentials(session);
    if (result < 0 || session->params.role == ROLE_SERVER)
        return result;
    result = set_server_name(session, state->tls);
    if (result >= 0)
        result = announce_no_padding(session, state->tls);
    return result < 0 ? result : gtls_resume_offer(session);
}

static bool start(Session *session)
{
    GnutlsState *state = session->engine_state = g_new0(GnutlsState, 1);
    GError *error = NULL;
    gnutls_priority_t priority =
        context_priority(session->context, session->profile, &session->params, &error);

    if (priority && x509_check(set_up(session, state, priority), CAUSE_INTERNAL,
                               "cannot start a GnuTLS session", &error))
        return true;
    session_fail(session, error);
    return false;
}

static Step step(Session *session)
{
    GnutlsState *state = session->engine_state;
    bool datagram = session->params.datagram;
    int result = GNUTLS_E_SUCCESS;

    if (!state->finished)
        result = datagram ? gtls_datagram_handshake(session) : gnutls_handshake(state->tls);
    state->finished = result == GNUTLS_E_SUCCESS;
    if (state->finished)
        return gtls_resume_step(session);
    if (result == GNUTLS_E_AGAIN || result == GNUTLS_E_INTERRUPTED)
        return !datagram && gnutls_record_get_direction(state->tls) ? STEP_WRITE : STEP_READ;
    gtls_fail(session, result);
    return STEP_FAILED;
}

static void describe(gnutls_session_t tls, Outcome *outcome)
{
    gnutls_datum_t alpn;

    TEXT_SET(outcome->protocol, gnutls_protocol_get_name(gnutls_protocol_get_version(tls)));
    TEXT_SET(outcome->suite, gnutls_ciphersuite_get(tls));
    TEXT_SET(outcome->group, gnutls_group_get_name(gnutls_group_get(tls)));
    if (gnutls_alpn_get_selected_protocol(tls, &alpn) == 0)
        memcpy(outcome->alpn, alpn.data, MIN(alpn.size, sizeof(outcome->alpn) - 1));
}

/* A server may have been asked for several identities, and only the last is reported. */
static bool confirm_psk(Session *session, gnutls_session_t tls)
{
    const char *expected = session->outcome.identity;
    gnutls_datum_t used;

    if (gnutls_auth_get_type(tls) == GNUTLS_CRD_PSK &&
        (session->params.role == ROLE_CLIENT ||
         (gnutls_psk_server_get_username2(tls, &used) == 0 && used.size == strlen(expected) &&
          memcmp(used.data, expected, used.size) == 0)))
        return true;
    failure_psk_unused(session);
    return false;
}

static bool finish(Session *session, TrafficKeys *keys)
{
    GnutlsState *state = session->engine_state;

    if (!(session->params.mode == MODE_PSK ? confirm_psk(session, state->tls)
                                           : gtls_verify(session)))
        return false;
    describe(state->tls, &session->outcome);
    keys->max_payload = hello_max_payload(&state->hello);
    if ((!session->params.datagram || gtls_datagram_export(session, keys)) &&
        ciphers_from_gnutls(gnutls_cipher_get(state->tls), &keys->cipher) &&
        gtls_export_key(state, false, &keys->send) &&
        gtls_export_key(state, true, &keys->receive)) {
        gtls_resume_correct_keys(state, keys);
        return true;
    }
    session_failf(session, CAUSE_INTERNAL, "GnuTLS did not export the session's keys");
    return false;
}

static void send_alert(Session *session, gnutls_alert_description_t alert)
{
    GnutlsState *state = session->engine_state;
    Cause cause = cause_of(session->error);
    int precise, level;

    if (!state->tls)
        return;
    /* GnuTLS knows best how the peer broke the protocol, but internal_error invites a retry. */
    if (state->result && (cause == CAUSE_PROTOCOL_ERROR || cause == CAUSE_NO_COMMON_ALGORITHM)) {
        precise = gnutls_error_to_alert(state->result, &level);
        if (precise > 0 && precise != GNUTLS_A_INTERNAL_ERROR)
            alert = (gnutls_alert_description_t)precise;
    }
    /* DTLS 1.2 has no certificate_required. */
    if (session->params.datagram && alert == GNUTLS_A_CERTIFICATE_REQUIRED)
        alert = GNUTLS_A_HANDSHAKE_FAILURE;
    gnutls_alert_send(state->tls, GNUTLS_AL_FATAL, alert);
}

static const char *progress(const Session *session)
{
    const GnutlsState *state = session->engine_state;
    const char *silence = session->params.datagram ? dtls_silence(session) : NULL;

    if (state->finished && session->params.role == ROLE_CLIENT)
        return "the server did not confirm the handshake";
    if (silence)
        return silence;
    if (state->bytes_read == 0) {
        if (session->params.role == ROLE_CLIENT)
            return PROGRESS_SERVER_SILENT;
        return PROGRESS_CLIENT_SILENT;
    }
    if (session->params.role == ROLE_CLIENT)
        return PROGRESS_SERVER_STOPPED;
    if (state->saw_hello)
        return PROGRESS_CLIENT_STOPPED;
    return "the client sent only part of its ClientHello";
}

static void free_state(Session *session)
{
    GnutlsState *state = session->engine_state;

    g_clear_pointer(&state->tls, gnutls_deinit);
    gtls_free_credentials(state);
    gtls_resume_free(session);
    g_clear_pointer(&state->final_flight, g_byte_array_unref);
    g_free(state);
}

gnutls_session_t gtls_session(const Session *session)
{
    const GnutlsState *state = session->engine_state;

    return state ? state->tls : NULL;
}

bool gtls_peer_was_silent(const Session *session)
{
    const GnutlsState *state = session->engine_state;

    return state && state->bytes_read == 0;
}

const Engine engine_gnutls = { start, step, finish, send_alert, progress, free_state };
