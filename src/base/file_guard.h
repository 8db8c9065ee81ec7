// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Any call on a path can hang, as it does on an NFS mount whose server is away. The daemon makes
 * such calls only in a thread or a process that it can give up. That one notes each path here
 * before it touches it, and the next one is told to leave the path alone.
 */
#pragma once

#include <glib.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

/* This is what stat() says of a path, after following symbolic links. */
typedef struct {
    uint64_t error; /* This is an errno. Unless it is 0, the rest is. */
    uint64_t mode, device, inode, size, modified_ns, changed_ns;
} FileState;

/* This says why a path is left alone. */
typedef enum {
    OBSTACLE_SILENT, /* A call on it did not return. */
    OBSTACLE_SLOW,   /* It took too long to parse. */
    OBSTACLE_FATAL,  /* The process that parsed it died. */
    N_OBSTACLE_KINDS
} ObstacleKind;

typedef struct {
    ObstacleKind kind;
    FileState state; /* This stands in for stat(). */
    char path[PATH_MAX];
} Obstacle;

/* It may lie in memory that is shared with whoever watches. */
typedef struct {
    _Atomic unsigned step; /* This counts up, and is odd during a call. */
    Obstacle last;         /* This is the path of the latest call. */
} FileProgress;

/* From now on this thread reports to @progress, and avoids @obstacles, an array of Obstacle. */
void file_guard_set(FileProgress *progress, const GPtrArray *obstacles);

/* Returns the obstacle at @path, or NULL. */
const Obstacle *file_guard_find(const char *path);
const char *obstacle_text(ObstacleKind kind);

/* Put these around each call on @path. They leave errno alone. @state is NULL if it is unknown. */
void file_guard_enter(const char *path, const FileState *state);
void file_guard_leave(void);

/* Until the next call on a path, this one gets the blame if the process dies or takes too long. */
void file_guard_blame(const char *path, const FileState *state);

/* Whoever watches keeps one of these, and calls file_progress_stalls() at regular intervals. */
typedef struct {
    unsigned step, times_seen;
} StallCount;

/* Returns how many times in a row @progress has been found in the same call. */
unsigned file_progress_stalls(const FileProgress *progress, StallCount *count);

/* Returns a new Obstacle for the latest path of @progress, or NULL if there is none. */
Obstacle *file_progress_blame(const FileProgress *progress, ObstacleKind kind);
