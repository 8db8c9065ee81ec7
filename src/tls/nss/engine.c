// SPDX-License-Identifier: GPL-2.0-or-later
/* Steps NSS through a DTLS 1.3 handshake, and takes what kdtls needs to go on. */
#include "tls/nss/engine.h"

#include "base/loop.h"
#include "base/text.h"
#include "tls/nss/state.h"
#include "tls/session/ciphers.h"
#include "tls/session/dtls.h"
#include "tls/session/failure.h"

#include <gnutls/crypto.h>

#define RANDOM_OFFSET (DTLS_HEADER_SIZE + FRAGMENT_HEADER_SIZE + 2)

static void certificate_free(void *certificate)
{
    nss.CERT_DestroyCertificate(certificate);
}

static bool start(Session *session)
{
    NssState *state = session->engine_state = g_new0(NssState, 1);
    GError *error = NULL;

    state->chain = g_ptr_array_new_with_free_func(certificate_free);
    state->pieces = g_array_new(false, false, sizeof(Fragment));
    state->own_hello = g_byte_array_new();
    state->ack = g_byte_array_new();
    state->alert_received = NO_ALERT;
    record_append_number(state->ack, 2, 0);
    if (!nss_is_ready(&error)) {
        session_fail(session, error);
        return false;
    }
    return session->params.role == ROLE_SERVER || nss_open(session, NULL);
}

/* Lets NSS read and retransmit. Returns true if it has its keys, and may have more to read. */
static bool run(Session *session)
{
    NssState *state = session->engine_state;

    if (nss.SSL_ForceHandshake(state->tls) == SECSuccess) {
        state->completed = true;
        return !session->error;
    }
    if (nss.PR_GetError() != PR_WOULD_BLOCK_ERROR)
        nss_explain(session, nss.PR_GetError());
    return false;
}

/* Closing sends a close_notify, which must not leave: its number may be kdtls's to use by now. */
static void close_socket(NssState *state)
{
    state->closing = true;
    if (state->tls)
        nss.PR_Close(g_steal_pointer(&state->tls));
    state->closing = false;
    g_ptr_array_set_size(state->chain, 0);
    if (state->public_key)
        nss.SECKEY_DestroyPublicKey(g_steal_pointer(&state->public_key));
}

static bool open_for_hello(Session *session, NssState *state)
{
    const HelloReader *reader = &state->reader;

    close_socket(state);
    if (reader->record->len >= RANDOM_OFFSET + RANDOM_SIZE)
        memcpy(state->client_random, reader->record->data + RANDOM_OFFSET, RANDOM_SIZE);
    /* Of the two limits on a record's size, NSS negotiates this one alone. */
    state->hello.record_size_limit = reader->hello.record_size_limit;
    state->next_hello = reader->record;
    return (nss_is_greeting(session) || session_accept_hello(session, &reader->hello)) &&
           nss_open(session, &reader->hello);
}

/*
 * Until the cookie returns, each ClientHello goes to a new NSS socket, whose timers never run. The
 * cookie carries all that the last socket needs. Hellos that come together get one answer, since
 * two in a datagram make some clients stop.
 */
static void check_path(Session *session, NssState *state)
{
    HelloReader *reader = &state->reader;
    bool answered = false;

    while (!session->cookie_returned && hello_reader_next(reader, session)) {
        if (reader->is_first && answered)
            continue;
        answered = true;
        if (open_for_hello(session, state))
            run(session);
    }
}

static void schedule(Session *session, const NssState *state)
{
    PRIntervalTime left = PR_INTERVAL_NO_TIMEOUT;

    if (nss.DTLS_GetHandshakeTimeout(state->tls, &left) == SECSuccess)
        session->wake_us = loop_now_us() + (nss.PR_IntervalToMilliseconds(left) + 1ULL) * MSEC;
}

static Step step(Session *session)
{
    NssState *state = session->engine_state;
    bool is_server = session->params.role == ROLE_SERVER;

    session->wake_us = 0;
    if (is_server) {
        check_path(session, state);
        if (session->error || !session->cookie_returned)
            return session->error ? STEP_FAILED : STEP_READ;
    }
    while (run(session)) {
        if (is_server)
            return STEP_DONE;
    }
    if (session->error)
        return STEP_FAILED;
    /* A client stays until its last flight is acknowledged: kdtls could not send that again. */
    if (state->completed && nss_flight_is_acknowledged(state))
        return STEP_DONE;
    schedule(session, state);
    return STEP_READ;
}

static bool export_key(const Epoch *epochs, uint64_t which, TrafficKey *out)
{
    const Epoch *epoch = &epochs[which];
    uint64_t number = GUINT64_TO_BE(which << 48 | epoch->records);

    if (!epoch->secret || epoch->secret->size > sizeof(out->key))
        return false;
    memcpy(out->key, epoch->secret->data, epoch->secret->size);
    memcpy(out->sequence, &number, sizeof(number));
    return true;
}

static bool export_credential(const NssState *state, const ProgramOptions *program,
                              TrafficKeys *keys)
{
    return program->export_size == 0 ||
           nss.SSL_ExportKeyingMaterial(state->tls, program->export_label,
                                        (unsigned)strlen(program->export_label), PR_TRUE,
                                        program->export_context, program->export_context_size,
                                        keys->dtls.exported, program->export_size) == SECSuccess;
}

static bool find_algorithm(const Algorithm *table, unsigned count, unsigned code, unsigned *index)
{
    for (*index = 0; *index < count; ++*index) {
        if (table[*index].code == code)
            return true;
    }
    return false;
}

static bool describe(const NssState *state, const SSLChannelInfo *info, Outcome *outcome,
                     TrafficKeys *keys)
{
    unsigned cipher, group, alpn_size = 0;
    SSLNextProtoState alpn_state;
    uint8_t alpn[UINT8_MAX];

    if (!find_algorithm(algorithm_suites, N_CIPHERS, info->cipherSuite, &cipher) ||
        !find_algorithm(algorithm_groups, N_GROUPS, info->keaGroup, &group) ||
        nss.SSL_GetNextProto(state->tls, &alpn_state, alpn, &alpn_size, sizeof(alpn)) != SECSuccess)
        return false;
    keys->cipher = (Cipher)cipher;
    TEXT_SET(outcome->protocol, "DTLS1.3");
    TEXT_SET(outcome->suite, algorithm_suites[cipher].name);
    TEXT_SET(outcome->group, ciphers_group_name((Group)group));
    memcpy(outcome->alpn, alpn, MIN(alpn_size, sizeof(outcome->alpn) - 1));
    return true;
}

static bool confirm_peer(Session *session, const SSLChannelInfo *info)
{
    if (session->params.mode != MODE_PSK)
        return session->peer || session_verify_peer(session, NULL, 0);
    if (info->pskType == ssl_psk_external)
        return true;
    failure_psk_unused(session);
    return false;
}

static bool finish(Session *session, TrafficKeys *keys)
{
    const NssState *state = session->engine_state;
    SSLChannelInfo info;

    if (nss.SSL_GetChannelInfo(state->tls, &info, sizeof(info)) != SECSuccess ||
        !describe(state, &info, &session->outcome, keys) ||
        !export_key(state->send, EPOCH_DATA, &keys->send) ||
        !export_key(state->receive, EPOCH_DATA, &keys->receive) ||
        !export_credential(state, &session->params.program, keys)) {
        session_failf(session, CAUSE_INTERNAL, "NSS did not export the session's keys");
        return false;
    }
    keys->max_payload = hello_max_payload(&state->hello);
    keys->dtls.version = DTLS_1_3;
    keys->dtls.messages_sent = state->messages_sent;
    if (session->params.role == ROLE_SERVER) {
        keys->dtls.final_flight = state->ack->data;
        keys->dtls.final_flight_size = state->ack->len;
        keys->dtls.has_handshake_secret =
            export_key(state->receive, EPOCH_HANDSHAKE, &keys->dtls.handshake_secret);
    }
    return confirm_peer(session, &info);
}

/* NSS has no call for this. The epoch is the newest that the peer is sure to read. */
static void send_alert(Session *session, gnutls_alert_description_t alert)
{
    const NssState *state = session->engine_state;
    bool is_server = session->params.role == ROLE_SERVER;
    unsigned number = is_server || state->completed ? EPOCH_DATA : EPOCH_HANDSHAKE;
    const Epoch *epoch = &state->send[number];
    const uint8_t body[] = { GNUTLS_AL_FATAL, alert };
    g_autoptr(GByteArray) record = NULL;

    if (state->sent_alert)
        return;
    /* A client that got our ACK would take the handshake for a success. */
    if (is_server)
        wire_retract(session->wire);
    if (!epoch->secret) {
        dtls_send_plain_alert(session, alert);
        return;
    }
    record = protection_seal(&epoch->protection, number, epoch->records, CONTENT_ALERT,
                             (Cursor){ body, sizeof(body) });
    if (record)
        wire_write(session->wire, record->data, record->len);
}

static const char *progress(const Session *session)
{
    const NssState *state = session->engine_state;
    const char *silence = dtls_silence(session);

    if (state->split_hello && !state->receive[EPOCH_HANDSHAKE].secret)
        return "the server did not answer our ClientHello, which took several datagrams; a server that checks cookies may need it in one, so try without X25519MLKEM768 in tls.groups";
    if (silence)
        return silence;
    if (session->params.role == ROLE_CLIENT) {
        if (state->completed)
            return "the server did not acknowledge our last flight";
        return PROGRESS_SERVER_STOPPED;
    }
    return session->cookie_returned ? PROGRESS_CLIENT_STOPPED : PROGRESS_NO_COOKIE;
}

static void epoch_clear(Epoch *epoch)
{
    protection_clear(&epoch->protection);
    secret_free(epoch->secret);
}

static void free_state(Session *session)
{
    NssState *state = session->engine_state;

    close_socket(state);
    for (size_t i = 0; i < MAX_SENT_MESSAGES; i++)
        g_free(state->messages[i].acknowledged);
    for (size_t i = 0; i < N_EPOCHS; i++) {
        epoch_clear(&state->send[i]);
        epoch_clear(&state->receive[i]);
    }
    g_ptr_array_unref(state->chain);
    g_array_unref(state->pieces);
    g_byte_array_unref(state->own_hello);
    g_byte_array_unref(state->ack);
    hello_reader_clear(&state->reader);
    reassembly_clear(&state->extensions);
    g_free(state);
}

const Engine engine_nss = { start, step, finish, send_alert, progress, free_state };
