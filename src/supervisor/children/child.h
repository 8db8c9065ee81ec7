// SPDX-License-Identifier: GPL-2.0-or-later
/* A Child is a process that runs this executable afresh, so that it inherits none of our memory. */
#pragma once

#include "supervisor/children/spawner.h"

typedef struct Child Child;

typedef struct {
    /* It returns false if the message breaks the protocol. */
    bool (*on_message)(void *owner, const Message *message);
    void (*on_exit)(void *owner); /* It may free the child. */
} ChildHandlers;

/* @lane says what a worker is for, and is NULL for other children. */
MUST_CHECK Child *child_new(Spawner *spawner, ChildKind kind, const char *lane,
                            const ChildHandlers *handlers, void *owner, GError **error);

/* Kills the process if it still runs. No handler is called. */
void child_free(Child *child);

/* These never fail: a child that cannot be reached is killed, and on_exit() follows. */
void child_send(Child *child, const Message *message);
void child_reply(Child *child, uint64_t call, const Secret *result, const GError *error);
void child_refuse(Child *child, uint64_t call, Cause cause, const char *why);

/* Sends a worker the snapshot in @fd, unless it has that @generation already. */
void child_send_snapshot(Child *child, int fd, uint64_t generation);

/* Kills the child, and logs @why unless that is NULL. on_exit() follows. */
void child_kill(Child *child, const char *why);

/* Returns false once it is dying. */
bool child_is_usable(const Child *child);

/* Returns when the child was started, or last sent anything but a log line. */
uint64_t child_last_heard_us(const Child *child);

/* Returns how long it has not been heard, counted from @asked_us at the earliest. */
uint64_t child_silence_us(const Child *child, uint64_t asked_us);
