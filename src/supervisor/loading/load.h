// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Has a child load the files once. If that child hangs on a file, takes too long or dies, another
 * does the load without that file, so that the result names it and keeps the last good version.
 */
#pragma once

#include "creds/snapshot.h"
#include "supervisor/children/spawner.h"

/* This is a snapshot, with its public part in the form that workers get. */
typedef struct {
    Snapshot *snapshot;
    GBytes *exported; /* This maps exported_fd, and the snapshot's credentials lie in it. */
    int exported_fd;
} Loaded;

void loaded_clear(Loaded *loaded);

/* Gives the empty @copy its own hold on what @loaded has. */
MUST_CHECK bool loaded_copy(Loaded *copy, const Loaded *loaded, GError **error);

typedef struct Load Load;

typedef struct {
    Loaded loaded; /* Its descriptor is -1 if the public part is as before. */
    /* This is its effect on the verdicts that were reached under the previous snapshot. */
    Impact impact;
    GPtrArray *problems; /* If there is no snapshot, these say why. */
} LoadResult;

/* It may take from @result, and may free the load. */
typedef void (*LoadHandler)(void *owner, LoadResult *result);

typedef struct {
    Spawner *spawner;
    const char *path; /* This is NULL for the default. */
    LoadReason reason;
    const Loaded *current; /* It must not change during the load, and may be empty. */
    LoadHandler on_done;   /* This is called once, from the event loop. */
    void *owner;
    int candidate; /* This stands in for the file, as in a dry run, unless it is -1. */
    /*
     * This is the previous run's snapshot, or -1. Its CAs and CRLs are used if a file hangs during
     * the first load.
     */
    int kept_fd;
} LoadParams;

/* Takes @obstacles, an array of Obstacle that owns them. */
MUST_CHECK Load *load_start(const LoadParams *params, GPtrArray *obstacles, GError **error);
void load_free(Load *load);

/* Returns the file that the child is at, as a new string, or NULL. */
char *load_current_file(const Load *load);
