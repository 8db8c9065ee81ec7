// SPDX-License-Identifier: GPL-2.0-or-later
/* Child processes: this executable started afresh, so that none inherits our memory. */
#pragma once

#include "ipc/message.h"
#include "supervisor/supervisor.h"

typedef struct Child Child;

typedef struct {
    bool (*on_message)(void *owner, const Message *message); /* false: against the protocol */
    void (*on_exit)(void *owner);                            /* may free the child */
} ChildHandlers;

/* What all children are given: their user, their empty root, and SSLKEYLOGFILE. */
MUST_CHECK Spawner *spawner_new(Supervisor *supervisor, GError **error);
void spawner_free(Spawner *spawner);

/* How many children are not ready yet. */
unsigned spawner_starting(const Spawner *spawner);

/* Once a second. The first process of a container inherits all that lose their parent. */
void spawner_reap_orphans(const Spawner *spawner);

/* Runs "tlshd --worker @lane", or "tlshd --signer" if @lane is NULL. */
MUST_CHECK Child *child_new(Spawner *spawner, const char *lane, const ChildHandlers *handlers,
                            void *owner, GError **error);

/* Runs "tlshd --signer token". */
MUST_CHECK Child *child_new_token_signer(Spawner *spawner, const ChildHandlers *handlers,
                                         void *owner, GError **error);

/* Kills the process if it still runs. No handler is called. */
void child_free(Child *child);

/* These never fail: a child that cannot be reached is killed, and on_exit() follows. */
void child_send(Child *child, const Message *message);
void child_reply(Child *child, uint64_t call, const Secret *result, const GError *error);

/* Kills the child, and logs @why unless that is NULL. on_exit() follows. */
void child_kill(Child *child, const char *why);

/* False once it is dying. */
bool child_is_usable(const Child *child);

/* When it was started, or last sent anything but a log line. */
uint64_t child_last_heard_us(const Child *child);
