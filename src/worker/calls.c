// SPDX-License-Identifier: GPL-2.0-or-later
#include "worker/calls.h"

#include "base/loop.h"
#include "sandbox/startup.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

uint64_t calls_next(void)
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

Secret *calls_make(const Message *message, uint64_t call, uint64_t deadline_us, GError **error)
{
    static Inbox inbox;

    startup_send(message);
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
                message->type == MESSAGE_PSK_CALL   ? "PSK"
                : message->type == MESSAGE_KEY_CALL ? "private key"
                                                    : "signature");
    return NULL;
}
