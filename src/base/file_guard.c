// SPDX-License-Identifier: GPL-2.0-or-later
/* Each thread has its own obstacles and progress. A thread that has set none is not held back. */
#include "base/file_guard.h"

#include <errno.h>

static _Thread_local FileProgress *our_progress;
static _Thread_local const GPtrArray *our_obstacles;

void file_guard_set(FileProgress *progress, const GPtrArray *obstacles)
{
    our_progress = progress;
    our_obstacles = obstacles;
}

const Obstacle *file_guard_find(const char *path)
{
    for (unsigned i = 0; our_obstacles && i < our_obstacles->len; i++) {
        const Obstacle *obstacle = our_obstacles->pdata[i];

        if (g_str_equal(obstacle->path, path))
            return obstacle;
    }
    return NULL;
}

const char *obstacle_text(ObstacleKind kind)
{
    static const char *const texts[N_OBSTACLE_KINDS] = {
        [OBSTACLE_SILENT] = "its file system does not answer",
        [OBSTACLE_SLOW] = "took too long to load",
        [OBSTACLE_FATAL] = "the process that was loading it died, perhaps for lack of memory",
    };

    return texts[kind];
}

void file_guard_blame(const char *path, const FileState *state)
{
    if (!our_progress)
        return;
    g_strlcpy(our_progress->last.path, path, sizeof(our_progress->last.path));
    our_progress->last.state = state ? *state : (FileState){ .error = ETIMEDOUT };
}

void file_guard_enter(const char *path, const FileState *state)
{
    file_guard_blame(path, state);
    if (our_progress)
        our_progress->step++;
}

void file_guard_leave(void)
{
    if (our_progress)
        our_progress->step++;
}

unsigned file_progress_stalls(const FileProgress *progress, StallCount *count)
{
    unsigned step = progress->step;

    count->times_seen = step % 2 && step == count->step ? count->times_seen + 1 : 0;
    count->step = step;
    return count->times_seen;
}

Obstacle *file_progress_blame(const FileProgress *progress, ObstacleKind kind)
{
    Obstacle *obstacle = g_memdup2(&progress->last, sizeof(Obstacle));

    obstacle->kind = kind;
    obstacle->path[sizeof(obstacle->path) - 1] = '\0';
    if (!*obstacle->path)
        g_clear_pointer(&obstacle, g_free);
    return obstacle;
}
