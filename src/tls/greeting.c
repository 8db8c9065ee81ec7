// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs each ClientHello through a session of its own, which stops at the cookie. */
#include "tls/greeting.h"

#include "tls/cookie.h"
#include "tls/greeter.h"
#include "tls/session.h"

/* The parts of a ClientHello that takes several datagrams wait in a table of this fixed size. */
#define MAX_SPLIT_HELLOS 128

static void greeter_free(void *greeter)
{
    greeter_clear(greeter);
    g_free(greeter);
}

/* Returns the ClientHello that the session's datagram completes, or NULL. */
static GByteArray *complete_hello(Session *session)
{
    static Cache *split;
    Cookie sender = cookie_make(&session->terms, 0);
    Greeter fresh = { 0 }, *greeter;
    GByteArray *record = NULL;
    CacheKey key = { 0 };

    if (!split)
        split = cache_new(MAX_SPLIT_HELLOS, greeter_free);
    memcpy(key.bytes, sender.bytes, sizeof(sender.bytes));
    greeter = cache_get(split, &key, 0);
    if (!greeter)
        greeter = &fresh;
    if (greeter_next(greeter, session)) {
        record = g_steal_pointer(&greeter->record);
        greeter_clear(&fresh);
        cache_drop(split, &key);
    } else if (greeter == &fresh) {
        cache_put(split, &key, g_memdup2(&fresh, sizeof(fresh)), (Validity){ 0, 0 });
    }
    return record;
}

void greeting_make(Greeting *greeting, Context *context, const Terms *terms, Cursor datagram)
{
    static const SessionHooks no_secrets;
    g_autoptr(Session) session = session_new(context, terms, -1, &no_secrets, NULL);
    g_autoptr(GByteArray) hello = NULL;
    g_auto(TrafficKeys) keys = { 0 };

    wire_feed(session->wire, datagram);
    hello = complete_hello(session);
    if (hello) {
        wire_feed(session->wire, (Cursor){ hello->data, hello->len });
        session_step(session, &keys);
    }
    if (session->cookie_returned) {
        greeting->proven_hello = g_steal_pointer(&hello);
        return;
    }
    if (session->wire->output->len > 0)
        greeting->reply = g_byte_array_ref(session->wire->output);
    if (session->error)
        greeting->refusal = g_error_copy(session->error);
}

void greeting_clear(Greeting *greeting)
{
    g_clear_pointer(&greeting->proven_hello, g_byte_array_unref);
    g_clear_pointer(&greeting->reply, g_byte_array_unref);
    g_clear_error(&greeting->refusal);
}
