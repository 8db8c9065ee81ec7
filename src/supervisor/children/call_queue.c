// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/children/call_queue.h"

void call_queue_add(CallQueue *queue, PendingCall call)
{
    call.sent_us = loop_now_us();
    g_queue_push_tail(&queue->calls, g_memdup2(&call, sizeof(call)));
}

unsigned call_queue_length(const CallQueue *queue)
{
    return queue->calls.length;
}

const PendingCall *call_queue_oldest(const CallQueue *queue)
{
    return queue->calls.head ? queue->calls.head->data : NULL;
}

bool call_queue_take(CallQueue *queue, PendingCall *call)
{
    g_autofree PendingCall *oldest = g_queue_pop_head(&queue->calls);

    if (!oldest)
        return false;
    *call = *oldest;
    return true;
}

bool call_queue_take_answered(CallQueue *queue, const Message *message, PendingCall *call)
{
    const PendingCall *oldest = call_queue_oldest(queue);

    if (message->type != MESSAGE_REPLY || !oldest ||
        ((const ReplyBody *)message->body)->call != oldest->id)
        return false;
    return call_queue_take(queue, call);
}

uint64_t call_queue_silence_us(const CallQueue *queue, const Child *child)
{
    const PendingCall *oldest = call_queue_oldest(queue);

    return oldest ? child_silence_us(child, oldest->sent_us) : 0;
}

void call_queue_clear(CallQueue *queue)
{
    g_queue_clear_full(&queue->calls, g_free);
}
