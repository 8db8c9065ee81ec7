// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The Spawner has what all children share: how they are executed, what they inherit, and who reaps
 * them.
 */
#pragma once

#include "base/loop.h"
#include "supervisor/children/jail.h"

typedef enum {
    CHILD_WORKER,
    CHILD_KEY_SIGNER,
    CHILD_TOKEN_SIGNER,
    CHILD_LOADER,
} ChildKind;

/* A child that could not be executed exits with this plus the errno. */
#define EXIT_NOT_EXECUTED 128

/* A worker or a signer has become ready, or has ended before it was. */
typedef void (*StartHandler)(void *owner, bool ok);

typedef struct Spawner {
    sd_event *loop;
    StartHandler on_started;
    void *owner;
    Jail jail;
    char **environment;
    unsigned starting; /* This many children are not ready yet. */
    GHashTable *pids;  /* These are the children whose exit is still awaited. */
} Spawner;

Spawner *spawner_new(sd_event *loop, StartHandler on_started, void *owner);
void spawner_free(Spawner *spawner);

/* Call it before the first child. Fails if we lack the privileges to confine one. */
MUST_CHECK bool spawner_prepare(Spawner *spawner, const char *keylog_path, GError **error);

/* Starts a child, and returns its pid or 0 at once. Only a worker has a @lane and @replies. */
MUST_CHECK pid_t spawner_run(Spawner *spawner, ChildKind kind, const char *lane, int channel,
                             int replies, GError **error);

/* Returns what MESSAGE_SETUP tells such a child. */
SetupBody spawner_setup(const Spawner *spawner, ChildKind kind);

/* Nobody waits for @pid any more. If it has not been reaped, it counts as an orphan. */
void spawner_forget(Spawner *spawner, pid_t pid);

/* Call this once a second. The first process of a container inherits all that lose their parent. */
void spawner_reap_orphans(const Spawner *spawner);
