// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs each ClientHello through a session of its own, which stops at the cookie. */
#include "tls/hello_answer.h"

#include "tls/handshake.h"
#include "tls/session/hello_reader.h"
#include "tls/session/session.h"
#include "tls/wire/cookie.h"

/* The parts of a ClientHello that takes several datagrams wait in a table of this fixed size. */
#define MAX_SPLIT_HELLOS 128

static void reader_free(void *reader)
{
    hello_reader_clear(reader);
    g_free(reader);
}

/* Returns the ClientHello that the session's datagram completes, or NULL. */
static GByteArray *complete_hello(Session *session)
{
    static Cache *split;
    Cookie sender = cookie_make(&session->params, 0);
    HelloReader fresh = { 0 }, *reader;
    GByteArray *record = NULL;
    CacheKey key = { 0 };

    if (!split)
        split = cache_new(MAX_SPLIT_HELLOS, reader_free);
    memcpy(key.bytes, sender.bytes, sizeof(sender.bytes));
    reader = cache_get(split, &key, 0);
    if (!reader)
        reader = &fresh;
    if (hello_reader_next(reader, session)) {
        record = g_steal_pointer(&reader->record);
        hello_reader_clear(&fresh);
        cache_drop(split, &key);
    } else if (reader == &fresh) {
        cache_put(split, &key, g_memdup2(&fresh, sizeof(fresh)), (Validity){ 0, 0 });
    }
    return record;
}

void hello_answer_make(HelloAnswer *answer, Context *context, const HandshakeParams *params,
                       Cursor datagram)
{
    static const SessionHooks no_secrets;
    g_autoptr(Session) session = session_new(context, params, -1, &no_secrets, NULL);
    g_autoptr(GByteArray) hello = NULL;
    g_auto(TrafficKeys) keys = { 0 };

    wire_feed(session->wire, datagram);
    hello = complete_hello(session);
    if (hello) {
        wire_feed(session->wire, (Cursor){ hello->data, hello->len });
        handshake_step(session, &keys);
    }
    if (session->cookie_returned) {
        answer->proven_hello = g_steal_pointer(&hello);
        return;
    }
    if (session->wire->output->len > 0)
        answer->reply = g_byte_array_ref(session->wire->output);
    if (session->error)
        answer->refusal = g_error_copy(session->error);
}

void hello_answer_clear(HelloAnswer *answer)
{
    g_clear_pointer(&answer->proven_hello, g_byte_array_unref);
    g_clear_pointer(&answer->reply, g_byte_array_unref);
    g_clear_error(&answer->refusal);
}
