// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The Loader holds the current snapshot, and keeps it in step with the files. It is part of the
 * supervisor, and parses no file itself. Each Load starts a child process for that; see
 * loader/loader_child.c. The watcher says when they have changed, and a load replaces the snapshot.
 * A request can wait for that load, up to a deadline.
 */
#pragma once

#include "supervisor/loading/load.h"
#include "supervisor/loading/watcher.h"

/* A load has ended. If it was the first and failed, there is no snapshot. */
typedef void (*LoadedHandler)(void *owner, LoadReason reason);

/* The waiter owns this and fills in the first two fields. */
typedef struct {
    void (*done)(void *owner);
    void *owner;

    GList link;
    GQueue *queue;
    const HandshakeParams *params;
    uint64_t deadline_us;
    uint64_t loads_before; /* This many loads had started when the wait began. */
} LoaderWait;

typedef struct Loader {
    Snapshot *snapshot;  /* This is NULL until the first load has ended. */
    uint64_t generation; /* This changes whenever workers need the snapshot again. */
    int exported_fd;     /* This is a sealed memfd with the result of snapshot_export(). */

    /* Only loader.c changes the rest. The control commands read some of it. */
    LoadParams params;
    Loaded current;
    LoadedHandler on_loaded;
    void *owner;
    Watcher *watcher;
    sd_event_source *timer;
    bool is_polling;
    bool keeps_snapshots;
    bool was_interrupted; /* The last look met a path that hangs. */
    bool is_slowness_logged;

    bool wants_look, wants_load, wants_reload;
    GQueue to_look, looking, to_load, to_reload, reloading; /* The elements are LoaderWait. */
    Load *load;
    uint64_t loads_started, load_started_us, paused_until_us;
    GPtrArray *failure; /* These are the problems of the last load, if it gave no snapshot. */

    /* These are the last generation that could change any verdict, and the last for each issuer. */
    uint64_t policy_changed, issuer_changed[64];
} Loader;

/* Starts the first load. @path is NULL for the default, and must outlive the loader. */
MUST_CHECK Loader *loader_new(Spawner *spawner, const char *path, LoadedHandler on_loaded,
                              void *owner, GError **error);
void loader_free(Loader *loader);

/* From now on, the service manager keeps the snapshot's public part for our next start. */
void loader_keep_snapshots(Loader *loader);

/* Looks at all the files soon, and loads them if any has changed. */
void loader_refresh(Loader *loader);

/*
 * Calls @wait from the event loop, once the snapshot shows the files as they are now or else at
 * @deadline_us. Given @params, which must last that long, only the files that they need count.
 */
void loader_await(Loader *loader, LoaderWait *wait, const HandshakeParams *params,
                  uint64_t deadline_us);

/* Reads everything again, and logs all problems afresh. Then calls @wait, unless that is NULL. */
void loader_reload(Loader *loader, LoaderWait *wait);

/* Does nothing if @wait is not waiting. */
void loader_cancel(LoaderWait *wait);

/*
 * Returns whether a verdict from @generation may no longer hold, if it rests on the CRLs of
 * @issuers.
 */
bool loader_outdates(const Loader *loader, uint64_t generation, IssuerSet issuers);

/* Returns whether the last load took the configuration file, and did not keep the last good one. */
bool loader_is_current(const Loader *loader);

/* Adds what keeps the snapshot from being current, other than the snapshot's own problems. */
void loader_add_problems(const Loader *loader, GPtrArray *problems);
