// SPDX-License-Identifier: GPL-2.0-or-later
/* This file has the shape of each message, and sending and receiving one with its descriptor. */
#include "ipc/message.h"

#include "base/fd.h"
#include "base/text.h"
#include "ipc/descriptor.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

/* This is the message's type. It is this wide so that the body is aligned. */
typedef uint64_t Header;

/* This says what each type of message must look like. */
static const struct {
    size_t body_size;
    size_t max_tail;
    bool fd;
} shapes[N_MESSAGE_TYPES] = {
    [MESSAGE_SETUP] = { sizeof(SetupBody), 0, false },
    [MESSAGE_SNAPSHOT] = { 0, 0, true },
    [MESSAGE_JOB] = { sizeof(JobBody), MESSAGE_MAX_CHAIN, true },
    [MESSAGE_CANCEL] = { sizeof(CancelBody), 0, false },
    [MESSAGE_RECHECK] = { sizeof(RecheckBody), PACKED_CHAIN_MAX_BYTES + LOOKUP_MAX_BYTES, false },
    [MESSAGE_SIGN] = { sizeof(SignBody), MESSAGE_MAX_TO_SIGN + MESSAGE_MAX_KEY, false },
    [MESSAGE_FORGET] = { 0, 0, false },
    [MESSAGE_TOKEN_OPEN] = { sizeof(TokenBody), MESSAGE_MAX_TOKEN_SPEC + MESSAGE_MAX_CHAIN, false },
    [MESSAGE_TOKEN_CLOSE] = { sizeof(TokenBody), 0, false },
    [MESSAGE_OBSTACLE] = { sizeof(Obstacle), 0, false },
    [MESSAGE_CANDIDATE] = { 0, 0, true },
    [MESSAGE_LOAD] = { sizeof(LoadBody), PATH_MAX, true },
    [MESSAGE_READY] = { 0, 0, false },
    [MESSAGE_LOG] = { sizeof(LogBody), MESSAGE_MAX_LOG, false },
    [MESSAGE_RESULT] = { sizeof(ResultBody), PACKED_CHAIN_MAX_BYTES, false },
    [MESSAGE_RECHECK_RESULT] = { sizeof(RecheckResultBody), 0, false },
    [MESSAGE_SIGN_CALL] = { sizeof(SignCallBody), MESSAGE_MAX_TO_SIGN, false },
    [MESSAGE_PSK_CALL] = { sizeof(PskCallBody), 0, false },
    [MESSAGE_LOOKUP_CALL] = { sizeof(LookupCallBody), PACKED_CHAIN_MAX_BYTES, false },
    [MESSAGE_PIN_REFUSED] = { 0, 0, false },
    [MESSAGE_LOADED] = { sizeof(LoadedBody), 0, false },
    [MESSAGE_PART] = { sizeof(PartBody), MESSAGE_MAX_PART, false },
    [MESSAGE_REPLY] = { sizeof(ReplyBody), MESSAGE_MAX_RESULT, false },
    [MESSAGE_HELLO] = { sizeof(HelloBody), 0, false },
    [MESSAGE_KEEP_CRLS] = { 0, 0, false },
    [MESSAGE_LOOKUP] = { sizeof(LookupBody), PACKED_CHAIN_MAX_BYTES, false },
    [MESSAGE_CRL_FAILURES] = { 0, MESSAGE_MAX_PART, false },
    [MESSAGE_ANSWER] = { sizeof(AnswerBody), LOOKUP_MAX_BYTES, false },
};

G_STATIC_ASSERT(sizeof(Header) + sizeof(SignBody) + MESSAGE_MAX_TO_SIGN + MESSAGE_MAX_KEY <=
                MESSAGE_MAX_BYTES);

bool message_carries_fd(MessageType type)
{
    return shapes[type].fd;
}

int message_send(int socket, const Message *message, int flags)
{
    Header type = message->type;
    struct iovec parts[] = {
        { &type, sizeof(type) },
        { message->body, shapes[type].body_size },
        { (void *)message->tail, message->tail_size },
    };

    if (message->tail_size > shapes[type].max_tail)
        return -EMSGSIZE;
    return descriptor_send(socket, parts, G_N_ELEMENTS(parts), shapes[type].fd ? message->fd : -1,
                           flags);
}

Secret *message_flatten(const Message *message)
{
    Header type = message->type;
    size_t body_size = shapes[type].body_size;
    Secret *bytes = secret_new(NULL, sizeof(type) + body_size + message->tail_size);

    memcpy(bytes->data, &type, sizeof(type));
    if (body_size)
        memcpy(bytes->data + sizeof(type), message->body, body_size);
    if (message->tail_size)
        memcpy(bytes->data + sizeof(type) + body_size, message->tail, message->tail_size);
    return bytes;
}

int message_send_flat(int socket, const Secret *bytes, int fd, int flags)
{
    struct iovec whole = { (void *)bytes->data, bytes->size };

    return descriptor_send(socket, &whole, 1, fd, flags);
}

bool message_parse(Inbox *inbox, bool with_fd, Message *message)
{
    size_t fixed;
    Header type;

    if (inbox->size < sizeof(type))
        return false;
    memcpy(&type, inbox->bytes, sizeof(type));
    if (type >= N_MESSAGE_TYPES || with_fd != shapes[type].fd)
        return false;
    fixed = sizeof(type) + shapes[type].body_size;
    if (inbox->size < fixed || inbox->size - fixed > shapes[type].max_tail)
        return false;
    *message = (Message){
        (MessageType)type, inbox->bytes + sizeof(type), inbox->bytes + fixed, inbox->size - fixed,
        inbox->fd,
    };
    return true;
}

int message_receive(int socket, Inbox *inbox, Message *message, int flags)
{
    struct iovec whole = { inbox->bytes, sizeof(inbox->bytes) };
    int seen;
    ssize_t size = descriptor_receive(socket, &whole, flags, &inbox->fd, &seen);

    inbox->size = size > 0 ? (size_t)size : 0;
    if (size < 0)
        return errno == ECONNRESET ? -EPIPE : -errno;
    if (size == 0)
        return -EPIPE;
    if (seen & MSG_TRUNC || !message_parse(inbox, inbox->fd >= 0 || seen & MSG_CTRUNC, message))
        return -EBADMSG;
    return 0;
}

void inbox_clear(Inbox *inbox)
{
    explicit_bzero(inbox->bytes, inbox->size);
    inbox->size = 0;
    fd_clear(&inbox->fd);
}

Message message_reply(ReplyBody *body, uint64_t call, const Secret *result, const GError *error)
{
    memset(body, 0, sizeof(*body));
    body->call = call;
    body->cause = result ? CAUSE_NONE : cause_of(error);
    if (!result) {
        TEXT_SET(body->detail, error->message);
        return (Message){ .type = MESSAGE_REPLY, .body = body };
    }
    return (Message){
        .type = MESSAGE_REPLY, .body = body, .tail = result->data, .tail_size = result->size
    };
}

GError *message_answer_error(const AnswerBody *body)
{
    if (body->cause == CAUSE_NONE)
        return NULL;
    return g_error_new(CAUSE_ERROR, body->cause < N_CAUSES ? (int)body->cause : CAUSE_INTERNAL,
                       "%.*s", (int)sizeof(body->detail), body->detail);
}

Secret *message_reply_result(const Message *reply, GError **error)
{
    ReplyBody *body = reply->body;

    if (body->cause == CAUSE_NONE)
        return secret_new(reply->tail, reply->tail_size);
    TEXT_TERMINATE(body->detail);
    g_set_error_literal(error, CAUSE_ERROR,
                        body->cause < N_CAUSES ? (int)body->cause : CAUSE_INTERNAL, body->detail);
    return NULL;
}
