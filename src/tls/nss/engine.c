// SPDX-License-Identifier: GPL-2.0-or-later
/* Stepping NSS through a DTLS 1.3 handshake, and taking what kdtls needs to go on. */
#include "tls/nss/engine.h"

#include "base/loop.h"
#include "base/text.h"
#include "tls/ciphers.h"
#include "tls/dtls.h"
#include "tls/failure.h"
#include "tls/nss/state.h"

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
    state->retry_request = g_byte_array_new();
    state->ack = g_byte_array_new();
    state->alert_received = NO_ALERT;
    record_append_number(state->ack, 2, 0);
    if (!nss_is_ready(&error) ||
        !x509_check(gnutls_rnd(GNUTLS_RND_RANDOM, state->cookie, sizeof(state->cookie)),
                    CAUSE_INTERNAL, "there are no random numbers", &error)) {
        session_fail(session, error);
        return false;
    }
    return session->terms.role == ROLE_SERVER || nss_open(session, NULL);
}

/* Lets NSS read and retransmit. True if it has its keys, and may have more to read. */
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

static bool accept_first_hello(Session *session, NssState *state)
{
    const Greeter *greeter = &state->greeter;

    if (greeter->record->len >= RANDOM_OFFSET + RANDOM_SIZE)
        memcpy(state->client_random, greeter->record->data + RANDOM_OFFSET, RANDOM_SIZE);
    /* Of the two limits on a record's size, NSS negotiates this one alone. */
    state->hello.record_size_limit = greeter->hello.record_size_limit;
    return session_accept_hello(session, &greeter->hello) && nss_open(session, &greeter->hello);
}

/*
 * Until the cookie returns, we answer each first ClientHello with the same datagram and keep NSS
 * from its timers. It would send unasked to an address that nobody has vouched for, and then number
 * its ServerHello as if it had not, so that the client takes that for a replay.
 */
static void check_path(Session *session, NssState *state)
{
    Greeter *greeter = &state->greeter;

    while (!state->path_checked && greeter_next(greeter, session)) {
        if (greeter->is_first && state->tls) {
            wire_write(session->wire, state->retry_request->data, state->retry_request->len);
        } else if (state->tls || (greeter->is_first && accept_first_hello(session, state))) {
            state->next_hello = greeter->record;
            run(session);
        }
    }
}

/* Sets session->wake_us. False if NSS has nothing left to send or acknowledge. */
static bool schedule(Session *session, const NssState *state)
{
    PRIntervalTime left = PR_INTERVAL_NO_TIMEOUT;

    if (nss.DTLS_GetHandshakeTimeout(state->tls, &left) != SECSuccess)
        return false;
    session->wake_us = loop_now_us() + (nss.PR_IntervalToMilliseconds(left) + 1ULL) * MSEC;
    return true;
}

static Step step(Session *session)
{
    NssState *state = session->engine_state;
    bool is_server = session->terms.role == ROLE_SERVER;

    session->wake_us = 0;
    if (is_server) {
        check_path(session, state);
        if (session->error || !state->path_checked)
            return session->error ? STEP_FAILED : STEP_READ;
    }
    /* A client stays until its last flight is acknowledged: kdtls could not send that again. */
    while (run(session)) {
        if (is_server || !schedule(session, state))
            return STEP_DONE;
    }
    if (session->error)
        return STEP_FAILED;
    return !schedule(session, state) && state->completed ? STEP_DONE : STEP_READ;
}

static bool export_key(const Epoch *epoch, TrafficKey *out)
{
    uint64_t number = GUINT64_TO_BE((uint64_t)EPOCH_DATA << 48 | epoch->records);

    if (!epoch->secret || epoch->secret->size > sizeof(out->key))
        return false;
    memcpy(out->key, epoch->secret->data, epoch->secret->size);
    memcpy(out->sequence, &number, sizeof(number));
    return true;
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
    if (session->terms.mode != MODE_PSK)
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
        !export_key(&state->send[EPOCH_DATA], &keys->send) ||
        !export_key(&state->receive[EPOCH_DATA], &keys->receive)) {
        session_failf(session, CAUSE_INTERNAL, "NSS did not give up the session's keys");
        return false;
    }
    keys->max_payload = hello_max_payload(&state->hello);
    keys->dtls.version = DTLS_1_3;
    keys->dtls.messages_sent = state->messages_sent;
    if (session->terms.role == ROLE_SERVER) {
        keys->dtls.final_flight = state->ack->data;
        keys->dtls.final_flight_size = state->ack->len;
    }
    return confirm_peer(session, &info);
}

/* NSS has no call for this. The epoch is the newest that the peer is sure to read. */
static void send_alert(Session *session, gnutls_alert_description_t alert)
{
    const NssState *state = session->engine_state;
    bool is_server = session->terms.role == ROLE_SERVER;
    unsigned number = is_server || state->completed ? EPOCH_DATA : EPOCH_HANDSHAKE;
    const Epoch *epoch = &state->send[number];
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
    if (epoch->records <= UINT16_MAX)
        record = protection_seal_alert(&epoch->protection, number, (uint16_t)epoch->records, alert);
    if (record)
        wire_write(session->wire, record->data, record->len);
}

static const char *progress(const Session *session)
{
    const NssState *state = session->engine_state;
    const char *silence = dtls_silence(session);

    if (silence)
        return silence;
    if (session->terms.role == ROLE_CLIENT)
        return state->completed ? "the server did not acknowledge our last flight"
                                : PROGRESS_SERVER_STOPPED;
    return state->path_checked ? PROGRESS_CLIENT_STOPPED : PROGRESS_NO_COOKIE;
}

static void epoch_clear(Epoch *epoch)
{
    protection_clear(&epoch->protection);
    secret_free(epoch->secret);
}

static void free_state(Session *session)
{
    NssState *state = session->engine_state;

    /* Closing sends a close_notify, under a number that is kdtls's to use by now. */
    state->closing = true;
    if (state->tls)
        nss.PR_Close(state->tls);
    for (size_t i = 0; i < N_EPOCHS; i++) {
        epoch_clear(&state->send[i]);
        epoch_clear(&state->receive[i]);
    }
    g_ptr_array_unref(state->chain);
    g_byte_array_unref(state->retry_request);
    g_byte_array_unref(state->ack);
    greeter_clear(&state->greeter);
    reassembly_clear(&state->extensions);
    g_free(state);
}

const Engine engine_nss = { start, step, finish, send_alert, progress, free_state };
