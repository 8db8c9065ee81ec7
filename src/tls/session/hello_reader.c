// SPDX-License-Identifier: GPL-2.0-or-later
/* Puts ClientHellos together from plaintext DTLS records. */
#include "tls/session/hello_reader.h"

#include "tls/session/failure.h"

void hello_reader_clear(HelloReader *reader)
{
    for (size_t i = 0; i < G_N_ELEMENTS(reader->parts); i++)
        reassembly_clear(&reader->parts[i]);
    g_clear_pointer(&reader->record, g_byte_array_unref);
}

static void complete(HelloReader *reader, const Reassembly *message, uint64_t sequence)
{
    GByteArray *record = g_byte_array_new();

    record_append_header(record, CONTENT_HANDSHAKE, sequence, FRAGMENT_HEADER_SIZE + message->size);
    record_append_number(record, 1, GNUTLS_HANDSHAKE_CLIENT_HELLO);
    record_append_number(record, 3, message->size);
    record_append_number(record, 2, message->message_seq);
    record_append_number(record, 3, 0);
    record_append_number(record, 3, message->size);
    g_byte_array_append(record, message->data, (unsigned)message->size);

    g_clear_pointer(&reader->record, g_byte_array_unref);
    reader->record = record;
    reader->is_first = message->message_seq == 0;
    reader->hello = (Hello){ 0 };
    hello_parse_client(&reader->hello,
                       (Cursor){ record->data + record->len - message->size, message->size }, true);
}

static bool take_fragments(HelloReader *reader, Session *session, Record *record)
{
    Fragment fragment;

    while (fragment_take(&record->body, &fragment) &&
           fragment.type == GNUTLS_HANDSHAKE_CLIENT_HELLO) {
        Reassembly *message = &reader->parts[fragment.message_seq > 0];

        if (fragment.message_size > REASSEMBLY_MAX_BYTES) {
            session_failf(session, CAUSE_PROTOCOL_ERROR,
                          "the ClientHello is over the limit of %d bytes", REASSEMBLY_MAX_BYTES);
            return false;
        }
        if (reassembly_add(message, &fragment)) {
            complete(reader, message, record_sequence(record));
            return true;
        }
    }
    return false;
}

bool hello_reader_next(HelloReader *reader, Session *session)
{
    Record record;

    while (!session->error && wire_read(session->wire, &record)) {
        if (record.epoch != EPOCH_PLAIN)
            continue;
        if (record.type == CONTENT_ALERT && record.body.size == 2)
            failure_alert_received(session, record.body.data[1]);
        else if (record.type == CONTENT_HANDSHAKE && take_fragments(reader, session, &record))
            return true;
    }
    return false;
}
