// SPDX-License-Identifier: GPL-2.0-or-later
/* This file has what the GnuTLS engine does differently for DTLS 1.2. */
#include "base/loop.h"
#include "tls/gnutls/state.h"
#include "tls/session/failure.h"

#include <errno.h>
#include <string.h>

/* RFC 6347's second would leave room for two retries within the kernel's usual deadline. */
#define FIRST_RETRANSMIT_MS 250

/* GnuTLS sets aside what the first fragment of a message claims, up to 16 MiB. */
static bool claims_too_much(Record record)
{
    Fragment fragment;

    while (record.type == CONTENT_HANDSHAKE && record.epoch == EPOCH_PLAIN &&
           fragment_take(&record.body, &fragment)) {
        if (fragment.message_size > HANDSHAKE_MAX_BYTES)
            return true;
    }
    return false;
}

/* Gives GnuTLS one record at a time, so that none is left in it when it returns. */
static ssize_t pull(gnutls_transport_ptr_t transport, void *data, size_t size)
{
    Session *session = transport;
    GnutlsState *state = session->engine_state;
    Record record;

    while (wire_read(session->wire, &record)) {
        if (record.type == CONTENT_HIDDEN || record.type == CONTENT_ACK || record.whole.size > size)
            continue;
        /* What an encrypted fragment claims cannot be seen, so those are limited by their sum. */
        if (record.type == CONTENT_HANDSHAKE && record.epoch > 0)
            state->encrypted_bytes += record.whole.size;
        if (claims_too_much(record) || state->encrypted_bytes > HANDSHAKE_MAX_BYTES) {
            failure_too_large(session);
            errno = EMSGSIZE;
            return -1;
        }
        /* The wire passes nothing but DTLS. */
        state->first_byte = CONTENT_HANDSHAKE;
        state->bytes_read += record.whole.size;
        state->fed_finished = record.type == CONTENT_HANDSHAKE && record.epoch > 0;
        memcpy(data, record.whole.data, record.whole.size);
        return (ssize_t)record.whole.size;
    }
    errno = EAGAIN;
    return -1;
}

static int can_pull(gnutls_transport_ptr_t transport, unsigned timeout_ms)
{
    Session *session = transport;
    Record record;

    return wire_peek(session->wire, &record);
}

/* A server's last flight begins with its ChangeCipherSpec, since it sends no ticket. */
static void remember_flight(GnutlsState *state, Cursor records)
{
    Record record;

    while (record_take(&records, &record)) {
        if (record.type == CONTENT_CHANGE_CIPHER_SPEC)
            g_byte_array_set_size(state->final_flight, 0);
        if (record.type == CONTENT_CHANGE_CIPHER_SPEC || record.epoch > 0)
            g_byte_array_append(state->final_flight, record.whole.data,
                                (unsigned)record.whole.size);
    }
}

static ssize_t push(gnutls_transport_ptr_t transport, const void *data, size_t size)
{
    Session *session = transport;

    if (session->params.role == ROLE_SERVER)
        remember_flight(session->engine_state, (Cursor){ data, size });
    wire_write(session->wire, data, size);
    return (ssize_t)size;
}

void gtls_datagram_connect(Session *session)
{
    GnutlsState *state = session->engine_state;

    state->final_flight = g_byte_array_new();
    gnutls_transport_set_pull_function(state->tls, pull);
    gnutls_transport_set_pull_timeout_function(state->tls, can_pull);
    gnutls_transport_set_push_function(state->tls, push);
    /* The deadline is the job's to keep, but for DTLS GnuTLS takes "no limit" as "no time". */
    gnutls_dtls_set_timeouts(state->tls, FIRST_RETRANSMIT_MS, INT_MAX);
    if (session->params.role == ROLE_SERVER)
        gnutls_dtls_prestate_set(state->tls, &session->after_cookie);
}

/* GnuTLS drops a Finished that does not decrypt, and would let a wrong PSK look like loss. */
static bool finished_was_unreadable(const GnutlsState *state, unsigned discarded_before)
{
    gnutls_datum_t key;

    return state->found_psk && state->fed_finished &&
           gnutls_record_get_discarded(state->tls) > discarded_before &&
           gnutls_record_get_state(state->tls, true, NULL, NULL, &key, NULL) == 0 && key.size > 0;
}

int gtls_datagram_handshake(Session *session)
{
    GnutlsState *state = session->engine_state;
    unsigned timeout_ms;
    uint64_t records;
    int result;

    gnutls_dtls_set_mtu(state->tls, session->wire->mtu);
    /* GnuTLS also says "again" after a record that it drops, or that completes no message. */
    do {
        unsigned discarded = gnutls_record_get_discarded(state->tls);

        records = session->wire->records;
        state->fed_finished = false;
        result = gnutls_handshake(state->tls);
        if (result == GNUTLS_E_AGAIN && finished_was_unreadable(state, discarded)) {
            failure_psk_mismatch(session);
            return GNUTLS_E_DECRYPTION_FAILED;
        }
    } while (result == GNUTLS_E_AGAIN && session->wire->records > records);

    /* The timeout stays at 0 while GnuTLS has nothing to send again. */
    timeout_ms = gnutls_dtls_get_timeout(state->tls);
    session->wake_us = loop_now_us() + (timeout_ms ? timeout_ms + 1 : FIRST_RETRANSMIT_MS) * MSEC;
    return result;
}

bool gtls_datagram_check_params(Session *session)
{
    const GnutlsState *state = session->engine_state;

    if (gnutls_session_ext_master_secret_status(state->tls))
        return true;
    session_failf(session, CAUSE_NO_COMMON_ALGORITHM,
                  "the peer lacks the extended master secret (RFC 7627), which DTLS 1.2 needs");
    return false;
}

bool gtls_datagram_export(Session *session, TrafficKeys *keys)
{
    const ProgramOptions *program = &session->params.program;
    const GnutlsState *state = session->engine_state;
    size_t limit = gnutls_record_get_max_size(state->tls);

    keys->dtls.version = DTLS_1_2;
    keys->dtls.final_flight = state->final_flight->data;
    keys->dtls.final_flight_size = state->final_flight->len;
    keys->max_payload = limit < RECORD_MAX_PAYLOAD ? (uint16_t)limit : 0;
    return program->export_size == 0 ||
           gnutls_prf_rfc5705(state->tls, strlen(program->export_label), program->export_label,
                              program->export_context_size,
                              program->export_context_size ? (const char *)program->export_context
                                                           : NULL,
                              program->export_size, (char *)keys->dtls.exported) == 0;
}
