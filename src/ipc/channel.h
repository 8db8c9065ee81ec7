// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A Channel is the supervisor's end of a socket to a child. It never waits: what does not fit is
 * queued.
 */
#pragma once

#include "base/loop.h"
#include "ipc/message.h"

typedef struct Channel Channel;

/* Neither may free the channel. After on_broken(), nothing more is sent or received. */
typedef struct {
    /* It returns false if the message breaks the protocol. */
    bool (*on_message)(void *owner, const Message *message);
    void (*on_broken)(void *owner, int errnum); /* The error is EPIPE if the child has gone. */
} ChannelHandlers;

/* Takes @fd, on failure too. */
MUST_CHECK Channel *channel_new(sd_event *loop, int fd, const ChannelHandlers *handlers,
                                void *owner, GError **error);
void channel_free(Channel *channel);

/* Copies what it needs. A failure breaks the channel. */
void channel_send(Channel *channel, const Message *message);

/* Handles all that has arrived, such as a child's last words. */
void channel_drain(Channel *channel);
