// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Asks the supervisor for a signature, a PSK or a lookup. The first two block the whole worker
 * until the reply comes.
 */
#include "worker/calls.h"

#include "base/loop.h"
#include "base/text.h"
#include "sandbox/startup.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

/* Returns a number that no other call of this worker has. */
static uint64_t next_call(void)
{
    static uint64_t last;

    return ++last;
}

static bool await_reply(uint64_t deadline_us)
{
    struct pollfd replies = { .fd = FD_REPLIES, .events = POLLIN };

    for (uint64_t now = loop_now_us(); now < deadline_us; now = loop_now_us()) {
        if (poll(&replies, 1, (int)MIN((deadline_us - now) / MSEC + 1, INT_MAX)) > 0)
            return true;
    }
    return false;
}

/* Sends @message, whose body holds @call, and returns the result of the reply. */
static Secret *make_call(const Message *message, uint64_t call, uint64_t deadline_us,
                         GError **error)
{
    static Inbox inbox;

    send_to_supervisor(message);
    while (await_reply(deadline_us)) {
        Secret *result = NULL;
        Message reply;
        bool ours;

        if (message_receive(FD_REPLIES, &inbox, &reply, MSG_DONTWAIT) < 0 ||
            reply.type != MESSAGE_REPLY)
            exit(EXIT_FAILURE);
        /* Others are late answers to calls that we gave up on. */
        ours = ((const ReplyBody *)reply.body)->call == call;
        if (ours)
            result = message_reply_result(&reply, error);
        inbox_clear(&inbox);
        if (ours)
            return result;
    }
    g_set_error(error, CAUSE_ERROR, CAUSE_OVERLOAD, "this host did not produce its %s in time",
                message->type == MESSAGE_PSK_CALL ? "PSK" : "signature");
    return NULL;
}

static Secret *ask_signature(void *owner, IdentityRef identity, gnutls_sign_algorithm_t algorithm,
                             bool is_hash, const gnutls_datum_t *data, GError **error)
{
    const CallContext *call_context = owner;
    SignCallBody body = {
        next_call(), call_context->request, identity.profile, identity.kind, { algorithm, is_hash }
    };
    Message message = {
        .type = MESSAGE_SIGN_CALL, .body = &body, .tail = data->data, .tail_size = data->size
    };

    if (data->size > MESSAGE_MAX_TO_SIGN) {
        g_set_error(error, CAUSE_ERROR, CAUSE_PROTOCOL_ERROR, "the handshake is too large to sign");
        return NULL;
    }
    return make_call(&message, body.call, call_context->deadline_us, error);
}

static Secret *ask_psk(void *owner, const char *identity, GError **error)
{
    const CallContext *call_context = owner;
    PskCallBody body = { .call = next_call(), .request = call_context->request };

    TEXT_SET(body.identity, identity);
    return make_call(&(Message){ .type = MESSAGE_PSK_CALL, .body = &body }, body.call,
                     call_context->deadline_us, error);
}

static void look_up(void *owner, const OcspSubject *subject, bool has_staple)
{
    const CallContext *call_context = owner;
    LookupCallBody body = { call_context->request, subject ? LOOKUP_OCSP : LOOKUP_TLSA,
                            .has_staple = has_staple };
    Message message = { .type = MESSAGE_LOOKUP_CALL, .body = &body };

    if (subject) {
        body.ocsp = *subject;
        message.tail = call_context->session->peer->packed->data;
        message.tail_size = call_context->session->peer->packed->len;
    }
    send_to_supervisor(&message);
}

const SessionHooks calls_hooks = { ask_signature, ask_psk, look_up };
