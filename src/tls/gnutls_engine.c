// SPDX-License-Identifier: GPL-2.0-or-later
/* Handshakes by GnuTLS. On a stream it reads a header, then exactly that record, and no more. */
#include "base/text.h"
#include "tls/ciphers.h"
#include "tls/dtls.h"
#include "tls/gnutls_state.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

static void remember_read(GnutlsState *state, const uint8_t *data, size_t size)
{
    size_t fresh = MIN(size, ALERT_RECORD_SIZE), kept = ALERT_RECORD_SIZE - fresh;

    if (state->bytes_read == 0)
        state->first_byte = data[0];
    state->bytes_read += size;
    memmove(state->last_read, state->last_read + fresh, kept);
    memcpy(state->last_read + kept, data + size - fresh, fresh);
}

static ssize_t note_errno(GnutlsState *state, ssize_t result)
{
    if (result < 0 && errno != EAGAIN && errno != EINTR)
        state->io_errno = errno;
    return result;
}

static ssize_t pull(gnutls_transport_ptr_t transport, void *data, size_t size)
{
    Session *session = transport;
    GnutlsState *state = session->engine_state;
    ssize_t result;

    /* GnuTLS applies its own limit only to a whole message, and collects up to 16 MiB of one. */
    if (state->bytes_read + size > HANDSHAKE_MAX_BYTES) {
        session_fail_too_large(session);
        errno = EMSGSIZE;
        return -1;
    }
    result = recv(session->fd, data, size, MSG_DONTWAIT);
    if (result > 0)
        remember_read(state, data, (size_t)result);
    else if (result == 0)
        state->saw_end = true;
    return note_errno(state, result);
}

static ssize_t push(gnutls_transport_ptr_t transport, const giovec_t *iov, int count)
{
    Session *session = transport;
    struct msghdr message = { .msg_iov = (struct iovec *)iov, .msg_iovlen = (size_t)count };

    return note_errno(session->engine_state,
                      sendmsg(session->fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL));
}

static bool apply_profile(Session *session, gnutls_session_t tls)
{
    const char *alpn = session_alpn(session);
    gnutls_datum_t protocol = datum_view(alpn, alpn ? strlen(alpn) : 0);
    GError *error = NULL;
    gnutls_priority_t priority =
        context_priority(session->context, session->profile, &session->terms, &error);

    if (priority &&
        x509_check(gnutls_priority_set(tls, priority), CAUSE_NO_COMMON_ALGORITHM,
                   "the allowed algorithms", &error) &&
        (!alpn || x509_check(gnutls_alpn_set_protocols(tls, &protocol, 1, 0), CAUSE_INTERNAL,
                             "ALPN", &error)))
        return true;
    session_fail(session, error);
    return false;
}

/* Runs before GnuTLS parses each message. */
static int on_message(gnutls_session_t tls, unsigned type, unsigned when, unsigned incoming,
                      const gnutls_datum_t *message)
{
    Session *session = gnutls_session_get_ptr(tls);
    GnutlsState *state = session->engine_state;
    Cursor body = { message->data, message->size };

    if (type == GNUTLS_HANDSHAKE_SERVER_HELLO_DONE && !gnutls_datagram_check_terms(session))
        return GNUTLS_E_INSUFFICIENT_SECURITY;
    if (type ==
        (incoming ? GNUTLS_HANDSHAKE_CERTIFICATE_VERIFY : GNUTLS_HANDSHAKE_CERTIFICATE_REQUEST))
        state->owes_proof = !incoming;
    if (!incoming)
        return 0;
    if (type == GNUTLS_HANDSHAKE_NEW_SESSION_TICKET)
        gnutls_resume_note_ticket(state);
    if (type == GNUTLS_HANDSHAKE_ENCRYPTED_EXTENSIONS)
        hello_parse_extensions(&state->hello, body);
    if (type != GNUTLS_HANDSHAKE_CLIENT_HELLO || session->terms.role != ROLE_SERVER ||
        state->saw_hello)
        return 0;
    state->saw_hello = true;
    hello_parse_client(&state->hello, body, session->terms.datagram);
    if (!session_accept_hello(session, &state->hello))
        return GNUTLS_E_USER_ERROR;
    /* ALPN protocols add up, so a server sets its own only now that the profile is settled. */
    return apply_profile(session, tls) ? gnutls_resume_accept(session) : GNUTLS_E_USER_ERROR;
}

/* RFC 6066, section 3: an address is never sent as a server name. */
static int set_server_name(const Session *session, gnutls_session_t tls)
{
    g_autofree char *name = session_expected_name(session);
    Address address;

    if (session->terms.role == ROLE_SERVER || address_parse(&address, name))
        return 0;
    return gnutls_server_name_set(tls, GNUTLS_NAME_DNS, name, strlen(name));
}

static unsigned init_flags(const Session *session, gnutls_priority_t priority)
{
    unsigned flags = GNUTLS_NONBLOCK | GNUTLS_NO_AUTO_REKEY | GNUTLS_NO_AUTO_SEND_TICKET |
                     GNUTLS_NO_TICKETS_TLS12;

    /* A server turns tickets on when a client asks for one. */
    if (session->terms.role == ROLE_SERVER || !gnutls_resume_applies(session))
        flags |= GNUTLS_NO_TICKETS;
    if (session->terms.datagram)
        flags |= GNUTLS_DATAGRAM;
    if (session->terms.role == ROLE_SERVER)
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
    if (session->terms.datagram) {
        gnutls_datagram_connect(session);
    } else {
        gnutls_transport_set_pull_function(tls, pull);
        gnutls_transport_set_vec_push_function(tls, push);
        gnutls_handshake_set_timeout(tls, 0);
    }
    gnutls_handshake_set_max_packet_length(tls, HANDSHAKE_MAX_BYTES);
    gnutls_handshake_set_hook_function(tls, GNUTLS_HANDSHAKE_ANY, GNUTLS_HOOK_PRE, on_message);
    if (session->context->keylog)
        gnutls_session_set_keylog_function(tls, log_key);
}

static bool start(Session *session)
{
    GnutlsState *state = session->engine_state = g_new0(GnutlsState, 1);
    GError *error = NULL;
    gnutls_priority_t priority =
        context_priority(session->context, session->profile, &session->terms, &error);
    int result = priority ? gnutls_init(&state->tls, init_flags(session, priority)) : 0;

    if (priority && result >= 0) {
        connect_callbacks(session, state->tls);
        result = gnutls_priority_set(state->tls, priority);
        if (result >= 0)
            result = gnutls_state_set_credentials(session);
        if (result >= 0)
            result = set_server_name(session, state->tls);
        if (result >= 0 && session->terms.role == ROLE_CLIENT)
            result = gnutls_resume_offer(session);
    }
    if (!priority || !x509_check(result, CAUSE_INTERNAL, "cannot start a GnuTLS session", &error)) {
        session_fail(session, error);
        return false;
    }
    return session->terms.role == ROLE_SERVER || apply_profile(session, state->tls);
}

static Step step(Session *session)
{
    GnutlsState *state = session->engine_state;
    bool datagram = session->terms.datagram;
    int result = GNUTLS_E_SUCCESS;

    if (!state->finished)
        result = datagram ? gnutls_datagram_handshake(session) : gnutls_handshake(state->tls);
    state->finished = result == GNUTLS_E_SUCCESS;
    if (state->finished)
        return gnutls_resume_step(session);
    if (result == GNUTLS_E_AGAIN || result == GNUTLS_E_INTERRUPTED)
        return !datagram && gnutls_record_get_direction(state->tls) ? STEP_WRITE : STEP_READ;
    state->result = result;
    gnutls_state_explain(session);
    return STEP_FAILED;
}

bool gnutls_state_export_key(const GnutlsState *state, bool receive, TrafficKey *out)
{
    gnutls_datum_t iv, key;

    if (gnutls_record_get_state(state->tls, receive, NULL, &iv, &key, out->sequence) < 0 ||
        iv.size > sizeof(out->iv) || key.size > sizeof(out->key))
        return false;
    memcpy(out->iv, iv.data, iv.size);
    memcpy(out->key, key.data, key.size);
    return true;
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
        (session->terms.role == ROLE_CLIENT ||
         (gnutls_psk_server_get_username2(tls, &used) == 0 && used.size == strlen(expected) &&
          memcmp(used.data, expected, used.size) == 0)))
        return true;
    session_failf(session, CAUSE_PSK_UNKNOWN, "the peer finished without the PSK \"%s\"", expected);
    return false;
}

static bool finish(Session *session, TrafficKeys *keys)
{
    GnutlsState *state = session->engine_state;

    if (!(session->terms.mode == MODE_PSK ? confirm_psk(session, state->tls)
                                          : gnutls_state_verify(session)))
        return false;
    describe(state->tls, &session->outcome);
    keys->max_payload = hello_max_payload(&state->hello);
    if (session->terms.datagram)
        gnutls_datagram_export(session, keys);
    if (ciphers_from_gnutls(gnutls_cipher_get(state->tls), &keys->cipher) &&
        gnutls_state_export_key(state, false, &keys->send) &&
        gnutls_state_export_key(state, true, &keys->receive)) {
        gnutls_resume_correct_keys(state, keys);
        return true;
    }
    session_failf(session, CAUSE_INTERNAL, "GnuTLS did not give up the session's keys");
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
    if (session->terms.datagram && alert == GNUTLS_A_CERTIFICATE_REQUIRED)
        alert = GNUTLS_A_HANDSHAKE_FAILURE;
    gnutls_alert_send(state->tls, GNUTLS_AL_FATAL, alert);
}

static const char *progress(const Session *session)
{
    const GnutlsState *state = session->engine_state;
    const char *silence = session->terms.datagram ? dtls_silence(session) : NULL;

    if (state->finished && session->terms.role == ROLE_CLIENT)
        return "the server did not confirm the handshake";
    if (silence)
        return silence;
    if (state->bytes_read == 0)
        return session->terms.role == ROLE_CLIENT ? "the server did not answer our ClientHello"
                                                  : "the client sent nothing";
    if (session->terms.role == ROLE_CLIENT)
        return "the server's answer was incomplete";
    return state->saw_hello
               ? "the client did not finish after our answer, which it may have rejected"
               : "the client sent only part of its ClientHello";
}

static void free_state(Session *session)
{
    GnutlsState *state = session->engine_state;

    g_clear_pointer(&state->tls, gnutls_deinit);
    gnutls_state_free_credentials(state);
    gnutls_resume_free(session);
    g_clear_pointer(&state->final_flight, g_byte_array_unref);
    g_free(state);
}

const Engine engine_gnutls = { start, step, finish, send_alert, progress, free_state };
