// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds out which files have changed, without waiting for any. A thread makes the stat() calls, and
 * does nothing else. If one of them hangs, that thread is left to wait for it and another goes on.
 */
#pragma once

#include "base/loop.h"
#include "creds/snapshot.h"

typedef struct Watcher Watcher;

/*
 * @changed is the set of those Stamps of @snapshot that are out of date. It is NULL if a path hung,
 * which the next look will then pass over.
 */
typedef void (*LookHandler)(void *owner, const Snapshot *snapshot, GHashTable *changed);

MUST_CHECK Watcher *watcher_new(sd_event *loop, LookHandler on_looked, void *owner, GError **error);
void watcher_free(Watcher *watcher);

/* Takes @stamps, a set of Stamps of @snapshot. There is one look at a time. */
void watcher_look(Watcher *watcher, Snapshot *snapshot, GHashTable *stamps);
bool watcher_is_looking(const Watcher *watcher);

/* Call it at short, regular intervals while it is looking or unsure. */
void watcher_poll(Watcher *watcher);

/* Returns whether a thread was left at a path so lately that the file system may only be busy. */
bool watcher_is_unsure(const Watcher *watcher);

/* Returns a new array with an Obstacle for each path that a thread still waits for. */
GPtrArray *watcher_obstacles(const Watcher *watcher);
