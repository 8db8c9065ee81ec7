// SPDX-License-Identifier: GPL-2.0-or-later
/* The calls that a child has been sent and has not answered. A child answers in the same order. */
#pragma once

#include "supervisor/children/child.h"

typedef struct {
    uint64_t id; /* The answer carries this number. */
    uint64_t sent_us;

    /* These two are for the caller, to note what the call was about. */
    uint64_t number;
    const char *text;
} PendingCall;

/* It is ready for use when it is all zero. */
typedef struct {
    GQueue calls;
} CallQueue;

/* Adds @call as sent just now. */
void call_queue_add(CallQueue *queue, PendingCall call);

unsigned call_queue_length(const CallQueue *queue);

/* Returns the call that is to be answered next, or NULL. */
const PendingCall *call_queue_oldest(const CallQueue *queue);

/* Moves the oldest call to @call. Returns false if there is none. */
bool call_queue_take(CallQueue *queue, PendingCall *call);

/* This does the same, but only if @message is the MESSAGE_REPLY to that call. */
MUST_CHECK bool call_queue_take_answered(CallQueue *queue, const Message *message,
                                         PendingCall *call);

/* Returns how long @child has been silent while the oldest call waited. It is 0 if none waits. */
uint64_t call_queue_silence_us(const CallQueue *queue, const Child *child);

void call_queue_clear(CallQueue *queue);
