// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Resumption, always with a fresh key exchange. Kernel consumers cannot read tickets, so it rests
 * on RFC 9149: a server issues one only to a client that asks, and says so beforehand, and the
 * client reads just that record before it hands the socket back. Other peers get no ticket, and
 * are not waited for.
 *
 * A resumed peer is judged like a new one, by the certificates that its ticket carries.
 */
#include "base/loop.h"
#include "tls/gnutls/failure.h"
#include "tls/gnutls/state.h"
#include "tls/gnutls/tickets.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

/* A server's promise is only a hint (RFC 9149, section 3), so the wait for its ticket ends. */
#define TICKET_WAIT_US SEC
#define PARTIAL_RECORD_WAIT_US (2 * MSEC)

struct Resumption {
    /* The client wants this many tickets after a full handshake, and after a resumed one. */
    uint8_t wanted[2];
    uint8_t promised; /* The server has promised this many. */

    /* Only a client uses these. */
    CacheKey key;
    Ticket offered; /* This is the ticket that we offered, without its data. */
    uint64_t wait_until_us;
    Cursor peeked;
    bool got_ticket;
    bool has_early_keys;
    /* These are the keys to send and to receive, from before a record that we left unread. */
    TrafficKey early_keys[2];
};

bool gtls_resume_applies(const Session *session)
{
    return session->may_resume && session->profile->resumption && !session->params.datagram &&
           session->params.mode != MODE_PSK && !session->request_identity;
}

static Resumption *resumption_of(gnutls_session_t tls)
{
    const Session *session = gnutls_session_get_ptr(tls);

    return ((GnutlsState *)session->engine_state)->resumption;
}

static bool is_client(gnutls_session_t tls)
{
    return ((const Session *)gnutls_session_get_ptr(tls))->params.role == ROLE_CLIENT;
}

static int send_extension(gnutls_session_t tls, gnutls_buffer_t out)
{
    Resumption *resumption = resumption_of(tls);

    if (is_client(tls))
        return gnutls_buffer_append_data(out, resumption->wanted, sizeof(resumption->wanted));
    resumption->promised = resumption->wanted[gnutls_session_is_resumed(tls) != 0] > 0;
    return gnutls_buffer_append_data(out, &resumption->promised, 1);
}

static int receive_extension(gnutls_session_t tls, const unsigned char *data, size_t size)
{
    Resumption *resumption = resumption_of(tls);

    if (size != (is_client(tls) ? 1 : sizeof(resumption->wanted)))
        return GNUTLS_E_UNEXPECTED_EXTENSIONS_LENGTH;
    if (is_client(tls))
        resumption->promised = data[0];
    else
        memcpy(resumption->wanted, data, size);
    return 0;
}

static int begin(GnutlsState *state)
{
    state->resumption = g_new0(Resumption, 1);
    return gnutls_session_ext_register(
        state->tls, "ticket_request", EXTENSION_TICKET_REQUEST, GNUTLS_EXT_TLS, receive_extension,
        send_extension, NULL, NULL, NULL,
        GNUTLS_EXT_FLAG_CLIENT_HELLO | GNUTLS_EXT_FLAG_EE | GNUTLS_EXT_FLAG_TLS);
}

int gtls_resume_accept(Session *session)
{
    GnutlsState *state = session->engine_state;
    g_autoptr(Secret) key = NULL;
    gnutls_datum_t datum;
    int result;

    if (!gtls_resume_applies(session) || !state->hello.requests_tickets)
        return 0;
    key = secret_new(NULL, TICKET_KEY_SIZE);
    datum = datum_view(key->data, key->size);
    gnutls_db_set_cache_expiration(state->tls, TICKET_LIFETIME_S);
    result = tickets_server_key(session, key);
    if (result >= 0)
        result = gnutls_session_ticket_enable_server(state->tls, &datum);
    return result < 0 ? result : begin(state);
}

int gtls_resume_offer(Session *session)
{
    GnutlsState *state = session->engine_state;
    const Ticket *ticket;
    int result;

    if (!gtls_resume_applies(session))
        return 0;
    result = begin(state);
    if (result >= 0)
        result = tickets_cache_key(session, &state->resumption->key);
    if (result < 0)
        return result;
    /*
     * A ticket is also the only sign that the server has accepted us, so we ask for one when we
     * resume too. Otherwise a revoked client would report success for as long as its ticket lasts.
     */
    memset(state->resumption->wanted, 1, sizeof(state->resumption->wanted));
    ticket = tickets_find(session, &state->resumption->key);
    if (!ticket)
        return 0;
    state->resumption->offered = (Ticket){ NULL, ticket->showed_identity, ticket->post_quantum };
    /* Without it, the handshake is simply a full one. */
    gnutls_session_set_data(state->tls, ticket->data->data, ticket->data->size);
    return 0;
}

void gtls_resume_free(Session *session)
{
    Resumption *resumption = ((GnutlsState *)session->engine_state)->resumption;

    if (!resumption)
        return;
    if (session->error && session->params.role == ROLE_CLIENT)
        tickets_drop(session, &resumption->key);
    explicit_bzero(resumption, sizeof(*resumption));
    g_free(resumption);
}

void gtls_resume_note_ticket(GnutlsState *state)
{
    if (state->resumption)
        state->resumption->got_ticket = true;
}

static ssize_t pull_peeked(gnutls_transport_ptr_t transport, void *data, size_t size)
{
    const Session *session = transport;
    Cursor *peeked = &((GnutlsState *)session->engine_state)->resumption->peeked, part;

    if (!cursor_take(peeked, MIN(size, peeked->size), &part) || part.size == 0) {
        errno = EAGAIN;
        return -1;
    }
    memcpy(data, part.data, part.size);
    return (ssize_t)part.size;
}

static Step failed(Session *session, int result)
{
    gtls_fail(session, result);
    return STEP_FAILED;
}

/* Only decrypting tells a ticket from data, so GnuTLS gets a copy, and data stays on the socket. */
static Step open_record(Session *session, GnutlsState *state, uint8_t *record, size_t size)
{
    Resumption *resumption = state->resumption;
    uint8_t discarded;
    ssize_t result;

    if (!gtls_export_key(state, false, &resumption->early_keys[0]) ||
        !gtls_export_key(state, true, &resumption->early_keys[1]))
        return STEP_DONE;
    resumption->peeked = (Cursor){ record, size };
    gnutls_transport_set_pull_function(state->tls, pull_peeked);
    result = gnutls_record_recv(state->tls, &discarded, 1);
    resumption->peeked = (Cursor){ 0 };
    if (result < 0 && result != GNUTLS_E_AGAIN)
        return failed(session, (int)result);
    resumption->has_early_keys = !resumption->got_ticket;
    if (!resumption->got_ticket)
        return STEP_DONE;
    if (recv(session->fd, record, size, MSG_DONTWAIT) != (ssize_t)size)
        return failed(session, GNUTLS_E_PULL_ERROR);
    /* The first one serves until it expires. Using it again reveals only what our address does. */
    if (!session->outcome.resumed)
        tickets_keep(session, &resumption->key, state->tls);
    return STEP_DONE;
}

static Step await_ticket(Session *session, GnutlsState *state)
{
    Resumption *resumption = state->resumption;
    uint8_t record[TLS_HEADER_SIZE + RECORD_MAX_CIPHERTEXT];
    ssize_t size = recv(session->fd, record, sizeof(record), MSG_PEEK | MSG_DONTWAIT);
    Cursor rest = { record, size > 0 ? (size_t)size : 0 }, part;
    uint64_t now_us = loop_now_us();

    if (size == 0 || (size < 0 && errno != EAGAIN))
        return failed(session, GNUTLS_E_PULL_ERROR);
    /* A whole record is here if its type, its version and its body are. */
    if (cursor_take(&rest, 3, &part) && cursor_vector(&rest, 2, &part))
        return open_record(session, state, record, TLS_HEADER_SIZE + part.size);

    if (!resumption->wait_until_us)
        resumption->wait_until_us =
            now_us + MIN(TICKET_WAIT_US, (MAX(session->params.deadline_us, now_us) - now_us) / 2);
    if (now_us >= resumption->wait_until_us)
        return STEP_DONE;
    /* Part of a record keeps the socket readable. */
    session->wake_us = size > 0 ? now_us + PARTIAL_RECORD_WAIT_US : resumption->wait_until_us;
    return size > 0 ? STEP_PAUSE : STEP_READ;
}

/* No certificate was sent this time, but the peer knows us by one. */
static bool recall_identity(Session *session, const GnutlsState *state)
{
    const Ticket *offered = &state->resumption->offered;

    if (session->params.role == ROLE_SERVER)
        return session_choose_identity(session, gtls_peer_takes_post_quantum(session));
    return !offered->showed_identity || session_choose_identity(session, offered->post_quantum);
}

static bool accept_resumed(Session *session, const GnutlsState *state)
{
    session->outcome.resumed = true;
    if (gnutls_group_get(state->tls) != GNUTLS_GROUP_INVALID)
        return recall_identity(session, state);
    session_failf(session, CAUSE_NO_COMMON_ALGORITHM,
                  "the peer resumed without a fresh key exchange");
    return false;
}

Step gtls_resume_step(Session *session)
{
    GnutlsState *state = session->engine_state;
    int result;
    Step step;

    if (!state->resumption)
        return STEP_DONE;
    if (gnutls_session_is_resumed(state->tls) && !accept_resumed(session, state))
        return STEP_FAILED;
    if (!gtls_verify(session))
        return STEP_FAILED;
    /* A ticket tells the client that it is accepted. */
    step = session_check_ocsp(session);
    if (step != STEP_DONE || !state->resumption->promised)
        return step;
    if (session->params.role == ROLE_CLIENT)
        return await_ticket(session, state);
    result = gnutls_session_ticket_send(state->tls, 1, 0);
    if (result == GNUTLS_E_AGAIN || result == GNUTLS_E_INTERRUPTED)
        return STEP_WRITE;
    return result < 0 ? failed(session, result) : STEP_DONE;
}

void gtls_resume_correct_keys(const GnutlsState *state, TrafficKeys *keys)
{
    if (!state->resumption || !state->resumption->has_early_keys)
        return;
    keys->send = state->resumption->early_keys[0];
    keys->receive = state->resumption->early_keys[1];
}
