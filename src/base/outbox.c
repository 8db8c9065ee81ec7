// SPDX-License-Identifier: GPL-2.0-or-later
/* This file has the queue of an outbox, and the thread that drains it. */
#include "base/outbox.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    uint64_t reports; /* If this message tells of lost ones, how many. */
    size_t size;
    char data[];
} QueuedLine;

/* These are the outboxes that have ever queued a message. Only the sending thread uses the list. */
static GSList *used;

static void enqueue(Outbox *outbox, const char *data, size_t size, uint64_t reports)
{
    QueuedLine *message = g_malloc(sizeof(*message) + size);

    *message = (QueuedLine){ reports, size };
    memcpy(message->data, data, size);
    g_queue_push_tail(&outbox->queue, message);
    outbox->queued_bytes += size;
    g_cond_broadcast(&outbox->changed);
}

static void count_loss(Outbox *outbox)
{
    outbox->lost++;
    outbox->unreported++;
}

static void report_loss(Outbox *outbox)
{
    g_autoptr(GString) report = NULL;

    if (outbox->unreported == 0 || outbox->is_full || !outbox->reader.describe_loss)
        return;
    report = outbox->reader.describe_loss(outbox->unreported);
    enqueue(outbox, report->str, report->len, outbox->unreported);
    outbox->unreported = 0;
}

static bool write_whole(const Outbox *outbox, const QueuedLine *message)
{
    for (size_t done = 0; done < message->size;) {
        ssize_t taken = outbox->reader.write(message->data + done, message->size - done, true);

        if (taken <= 0)
            return false;
        done += (size_t)taken;
    }
    return true;
}

static void finish_first(Outbox *outbox, bool written)
{
    g_autofree QueuedLine *message = g_queue_pop_head(&outbox->queue);

    outbox->queued_bytes -= message->size;
    if (outbox->queued_bytes <= OUTBOX_MAX_BYTES / 2)
        outbox->is_full = false;
    if (written)
        report_loss(outbox);
    else if (message->reports)
        outbox->unreported += message->reports;
    else
        count_loss(outbox);
    g_cond_broadcast(&outbox->changed);
}

static void *drain(void *data)
{
    Outbox *outbox = data;

    g_mutex_lock(&outbox->lock);
    for (;;) {
        const QueuedLine *message;
        bool written;

        while (!(message = g_queue_peek_head(&outbox->queue)))
            g_cond_wait(&outbox->changed, &outbox->lock);
        g_mutex_unlock(&outbox->lock);
        written = write_whole(outbox, message);
        g_mutex_lock(&outbox->lock);
        finish_first(outbox, written);
    }
    return NULL;
}

/* If no thread can be had, the messages wait for the next attempt. */
static void start_thread(Outbox *outbox)
{
    sigset_t all, before;
    GThread *thread;

    if (outbox->has_thread || outbox->queue.length == 0)
        return;
    /* The event loop reads signals from a descriptor, which needs every thread to block them. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    thread = g_thread_try_new("tlshd-outbox", drain, outbox, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    outbox->has_thread = thread != NULL;
    g_clear_pointer(&thread, g_thread_unref);
}

static void flush_all(void)
{
    int64_t deadline_us = g_get_monotonic_time() + OUTBOX_EXIT_WAIT_MS * G_TIME_SPAN_MILLISECOND;

    for (const GSList *item = used; item; item = item->next) {
        Outbox *outbox = item->data;

        g_mutex_lock(&outbox->lock);
        start_thread(outbox);
        while (outbox->queue.length > 0 &&
               g_cond_wait_until(&outbox->changed, &outbox->lock, deadline_us))
            continue;
        g_mutex_unlock(&outbox->lock);
    }
}

/* A forked child has none of the threads, and must not send its parent's messages again. */
static void forget_all(void)
{
    for (const GSList *item = used; item; item = item->next) {
        Outbox *outbox = item->data;

        *outbox = (Outbox){ .reader = outbox->reader };
    }
}

static void remember(Outbox *outbox)
{
    if (!used && (atexit(flush_all) != 0 || pthread_atfork(NULL, NULL, forget_all) != 0))
        g_error("out of memory");
    if (!g_slist_find(used, outbox))
        used = g_slist_prepend(used, outbox);
}

static void write_or_enqueue(Outbox *outbox, const GString *message)
{
    ssize_t result = outbox->reader.write(message->str, message->len, false);
    size_t taken = result < 0 ? 0 : (size_t)result;

    if (taken < message->len)
        enqueue(outbox, message->str + taken, message->len - taken, 0);
    else
        report_loss(outbox);
}

void outbox_send(Outbox *outbox, GString *message)
{
    g_mutex_lock(&outbox->lock);
    if (outbox->queue.length == 0) {
        write_or_enqueue(outbox, message);
    } else if (outbox->is_full || outbox->queued_bytes + message->len > OUTBOX_MAX_BYTES) {
        outbox->is_full = true;
        count_loss(outbox);
    } else {
        enqueue(outbox, message->str, message->len, 0);
    }
    if (outbox->queue.length > 0) {
        remember(outbox);
        start_thread(outbox);
    }
    g_mutex_unlock(&outbox->lock);
    g_string_free(message, true);
}

uint64_t outbox_lost(Outbox *outbox)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&outbox->lock);

    return outbox->lost;
}
