// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * NSS writes records of up to 1417 bytes, and has no way to be told the path's limit. So we cut its
 * handshake messages again, and give the pieces record numbers of our own. NSS's own ciphertext for
 * that epoch never leaves, so no nonce is seen twice.
 *
 * The peer's ACKs name our numbers, so NSS gets none. It repeats whole flights when its timer says
 * so, and we leave out what has been acknowledged. An ACK thus never makes us send.
 */
#include "tls/nss/state.h"

static void fail_to_follow(Session *session)
{
    session_failf(session, CAUSE_INTERNAL, "NSS sent a record that tlshd cannot follow");
}

/* @piece says what a handshake record holds. */
static void send_record(Session *session, unsigned number, uint8_t type, Cursor content,
                        Fragment piece)
{
    NssState *state = session->engine_state;
    Epoch *epoch = &state->send[number];
    g_autoptr(GByteArray) record = NULL;

    if (number == EPOCH_PLAIN) {
        record = g_byte_array_new();
        record_append_header(record, type, state->plain_records++, content.size);
        g_byte_array_append(record, content.data, (unsigned)content.size);
    } else {
        record = protection_seal(&epoch->protection, number, epoch->records++, type, content);
        piece.data.data = NULL;
        g_array_append_val(state->pieces, piece);
    }
    if (record)
        wire_write(session->wire, record->data, record->len);
    else
        fail_to_follow(session);
}

static void send_piece(Session *session, unsigned epoch, const Fragment *piece)
{
    g_autoptr(GByteArray) content = g_byte_array_new();

    record_append_number(content, 1, piece->type);
    record_append_number(content, 3, piece->message_size);
    record_append_number(content, 2, piece->message_seq);
    record_append_number(content, 3, piece->offset);
    record_append_number(content, 3, piece->data.size);
    g_byte_array_append(content, piece->data.data, (unsigned)piece->data.size);
    send_record(session, epoch, CONTENT_HANDSHAKE, (Cursor){ content->data, content->len }, *piece);
}

/* Returns NULL if @fragment does not fit what went before. */
static const SentMessage *track_message(NssState *state, const Fragment *fragment)
{
    size_t size = fragment->message_size;
    SentMessage *message;

    if (fragment->message_seq >= MAX_SENT_MESSAGES)
        return NULL;
    message = &state->messages[fragment->message_seq];
    if (!message->acknowledged)
        *message = (SentMessage){ size, size, g_malloc0(size) };
    return message->size == size ? message : NULL;
}

static void send_fragment(Session *session, unsigned epoch, Fragment rest)
{
    NssState *state = session->engine_state;
    size_t overhead = epoch == EPOCH_PLAIN ? DTLS_HEADER_SIZE : PROTECTION_OVERHEAD;
    size_t room = session->wire->mtu - overhead - FRAGMENT_HEADER_SIZE;
    const SentMessage *message = epoch == EPOCH_PLAIN ? NULL : track_message(state, &rest);
    Fragment piece = rest;

    if (epoch != EPOCH_PLAIN && !message) {
        fail_to_follow(session);
        return;
    }
    while (rest.data.size > 0 && cursor_take(&rest.data, MIN(room, rest.data.size), &piece.data)) {
        if (!message || memchr(message->acknowledged + piece.offset, false, piece.data.size))
            send_piece(session, epoch, &piece);
        if (piece.type == GNUTLS_HANDSHAKE_CLIENT_HELLO)
            state->split_hello = piece.data.size < piece.message_size;
        piece.offset += (uint32_t)piece.data.size;
    }
}

/*
 * After a few repeats NSS cuts even a small hello in two, and a server that keeps no state cannot
 * answer that. So a hello is put together again. Its fragments come in order.
 */
static void send_hello_fragment(Session *session, Fragment fragment)
{
    GByteArray *hello = ((NssState *)session->engine_state)->own_hello;

    if (fragment.offset == 0)
        g_byte_array_set_size(hello, 0);
    if (fragment.offset != hello->len) {
        fail_to_follow(session);
        return;
    }
    g_byte_array_append(hello, fragment.data.data, (unsigned)fragment.data.size);
    if (hello->len == fragment.message_size) {
        fragment.offset = 0;
        fragment.data = (Cursor){ hello->data, hello->len };
        send_fragment(session, EPOCH_PLAIN, fragment);
    }
}

static void note_message(NssState *state, Fragment fragment)
{
    Cursor version, random;

    state->messages_sent = MAX(state->messages_sent, fragment.message_seq + 1);
    if (fragment.type == GNUTLS_HANDSHAKE_CLIENT_HELLO && fragment.offset == 0 &&
        cursor_take(&fragment.data, 2, &version) &&
        cursor_take(&fragment.data, RANDOM_SIZE, &random))
        memcpy(state->client_random, random.data, RANDOM_SIZE);
}

/* kdtls must never reuse a number, so a record that we cannot account for ends the handshake. */
static void pass_on(Session *session, const Record *record, const Opened *opened)
{
    NssState *state = session->engine_state;

    if (opened->type != CONTENT_HANDSHAKE && opened->sequence == state->send[EPOCH_DATA].records++)
        wire_write(session->wire, record->whole.data, record->whole.size);
    else
        fail_to_follow(session);
}

void nss_flight_send(Session *session, const Record *record)
{
    NssState *state = session->engine_state;
    Opened opened = { .type = (uint8_t)record->type, .content = record->body };
    Fragment fragment;

    /* A HelloRetryRequest always has the number 0, so the client drops a second as a replay. */
    if (session->params.role == ROLE_SERVER)
        state->plain_records = session->cookie_returned ? MAX(state->plain_records, 1) : 0;
    if (record->type == CONTENT_HIDDEN &&
        !protection_open(&state->send[record->epoch].protection, record, &opened)) {
        fail_to_follow(session);
    } else if (record->epoch == EPOCH_DATA) {
        pass_on(session, record, &opened);
    } else if (opened.type != CONTENT_HANDSHAKE) {
        send_record(session, record->epoch, opened.type, opened.content, (Fragment){ 0 });
    } else {
        while (fragment_take(&opened.content, &fragment)) {
            note_message(state, fragment);
            if (record->epoch == EPOCH_PLAIN)
                send_hello_fragment(session, fragment);
            else
                send_fragment(session, record->epoch, fragment);
        }
    }
}

static void acknowledge(NssState *state, const Fragment *piece)
{
    SentMessage *message = &state->messages[piece->message_seq];

    for (size_t at = piece->offset; at < piece->offset + piece->data.size; at++) {
        message->missing -= !message->acknowledged[at];
        message->acknowledged[at] = true;
    }
}

static bool take_small_number(Cursor *list, uint32_t *number)
{
    uint32_t high;

    if (!cursor_number(list, 4, &high) || !cursor_number(list, 4, number))
        return false;
    if (high)
        *number = UINT32_MAX;
    return true;
}

void nss_flight_take_ack(NssState *state, Cursor body)
{
    uint32_t epoch, sequence;
    Cursor list;

    if (!cursor_vector(&body, 2, &list))
        return;
    while (take_small_number(&list, &epoch) && take_small_number(&list, &sequence)) {
        if (epoch == EPOCH_HANDSHAKE && sequence < state->pieces->len)
            acknowledge(state, &g_array_index(state->pieces, Fragment, sequence));
    }
}

bool nss_flight_is_acknowledged(const NssState *state)
{
    for (size_t i = 0; i < MAX_SENT_MESSAGES; i++) {
        if (state->messages[i].missing > 0)
            return false;
    }
    return true;
}
