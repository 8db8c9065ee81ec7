// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Messages for another process that may have stopped reading, such as journald. Sending never
 * waits. A message that is not taken at once goes into a queue, and a thread waits in the sender's
 * place. That thread starts when it is first needed, takes no signals, and only writes.
 *
 * Messages keep their order. Once the queue is full, new ones are dropped and counted until half of
 * it has drained. At exit, the queues together get OUTBOX_EXIT_WAIT_MS to drain.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define OUTBOX_MAX_BYTES ((size_t)4 << 20)
#define OUTBOX_EXIT_WAIT_MS 1000

/* The functions may be called from either thread. */
typedef struct {
    /* Returns how many bytes were taken, or -1 if none were. */
    ssize_t (*write)(const char *data, size_t size, bool may_wait);

    /* Makes the message that tells the reader how many others it has missed. It may be NULL. */
    GString *(*describe_loss)(uint64_t count);
} OutboxReader;

/* Set the reader, and leave the rest zero. An outbox lasts as long as the process. */
typedef struct {
    OutboxReader reader;
    GMutex lock;
    GCond changed;
    GQueue queue; /* The first message stays in it while it is being written. */
    size_t queued_bytes;
    bool is_full;
    bool has_thread;
    uint64_t lost;
    uint64_t unreported; /* These are lost messages that the reader has not been told about. */
} Outbox;

/* Takes @message. */
void outbox_send(Outbox *outbox, GString *message);

/* Returns how many messages were dropped, or could not be written. */
uint64_t outbox_lost(Outbox *outbox);
