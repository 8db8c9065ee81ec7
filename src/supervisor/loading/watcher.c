// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/loading/watcher.h"

#include "base/fd.h"
#include "base/retry.h"

#include <errno.h>
#include <linux/close_range.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

/*
 * A thread that stays in one stat() for LEAVE_POLLS polls is replaced. After HUNG_POLLS polls, its
 * path is taken to hang.
 */
#define LEAVE_POLLS 2
#define HUNG_POLLS 40

#define STACK_BYTES (256 * KIB)

/*
 * This is a thread and its work. From sem_post() until is_done, only the thread touches the work.
 */
typedef struct {
    pthread_t id;
    sem_t wake;
    int done_fd;
    FileProgress progress;
    _Atomic bool is_done, is_left_behind, is_dismissed;

    Snapshot *snapshot; /* This keeps the stamps alive. */
    GPtrArray *stamps;  /* The thread sets each that has not changed to NULL. */
    GPtrArray *obstacles;

    StallCount stall;
    Obstacle *stuck_at;
} StatThread;

struct Watcher {
    LookHandler on_looked;
    void *owner;
    int done_fd;
    sd_event_source *source;
    StatThread *stat_thread;
    GPtrArray *left_behind; /* The elements are StatThread. */

    /* These describe the check of the files that is under way. */
    Snapshot *snapshot;
    GHashTable *stamps;
};

/* A thread that cannot be killed must not keep the daemon's sockets and lock from the next one. */
static void keep_only(int fd)
{
    if (syscall(SYS_close_range, fd + 1, ~0U, CLOSE_RANGE_UNSHARE) == 0)
        syscall(SYS_close_range, 0, fd - 1, 0);
}

static void *look_until_dismissed(void *data)
{
    StatThread *stat_thread = data;

    keep_only(stat_thread->done_fd);
    while (TEMP_FAILURE_RETRY(sem_wait(&stat_thread->wake)) == 0 && !stat_thread->is_dismissed) {
        file_guard_set(&stat_thread->progress, stat_thread->obstacles);
        for (unsigned i = 0; i < stat_thread->stamps->len && !stat_thread->is_left_behind; i++) {
            if (!stamps_changed(stat_thread->stamps->pdata[i]))
                stat_thread->stamps->pdata[i] = NULL;
        }
        stat_thread->is_done = true;
        eventfd_write(stat_thread->done_fd, 1);
    }
    return NULL;
}

/* The thread inherits our mask, in which the signals that the event loop reads are blocked. */
static StatThread *stat_thread_new(int done_fd)
{
    StatThread *stat_thread = g_new0(StatThread, 1);
    pthread_attr_t attributes;
    int result;

    stat_thread->done_fd = done_fd;
    stat_thread->is_done = true;
    sem_init(&stat_thread->wake, false, 0);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    result = pthread_create(&stat_thread->id, &attributes, look_until_dismissed, stat_thread);
    pthread_attr_destroy(&attributes);
    if (result != 0)
        g_clear_pointer(&stat_thread, g_free);
    return stat_thread;
}

static void clear_work(StatThread *stat_thread)
{
    g_clear_pointer(&stat_thread->snapshot, snapshot_unref);
    g_clear_pointer(&stat_thread->stamps, g_ptr_array_unref);
    g_clear_pointer(&stat_thread->obstacles, g_ptr_array_unref);
}

/* One that is still at work keeps its memory, which happens only when the daemon stops. */
static void stat_thread_free(void *data)
{
    static GSList *kept; /* Without this, a leak checker reports one whose thread has then ended. */
    StatThread *stat_thread = data;

    stat_thread->is_dismissed = true;
    sem_post(&stat_thread->wake);
    if (!stat_thread->is_done) {
        kept = g_slist_prepend(kept, stat_thread);
        return;
    }
    pthread_join(stat_thread->id, NULL);
    sem_destroy(&stat_thread->wake);
    clear_work(stat_thread);
    g_free(stat_thread->stuck_at);
    g_free(stat_thread);
}

static void report(Watcher *watcher, GHashTable *changed)
{
    g_autoptr(Snapshot) snapshot = g_steal_pointer(&watcher->snapshot);
    G_GNUC_UNUSED g_autoptr(GHashTable) asked = g_steal_pointer(&watcher->stamps);

    watcher->on_looked(watcher->owner, snapshot, changed);
}

/* Without a thread, watcher_poll() takes all the files for changed. */
static void hand_over(Watcher *watcher)
{
    GHashTableIter iter;
    StatThread *stat_thread;
    void *stamps;

    if (!watcher->stat_thread)
        watcher->stat_thread = stat_thread_new(watcher->done_fd);
    stat_thread = watcher->stat_thread;
    if (!stat_thread)
        return;
    stat_thread->snapshot = snapshot_ref(watcher->snapshot);
    stat_thread->obstacles = watcher_obstacles(watcher);
    stat_thread->stamps = g_ptr_array_new();
    g_hash_table_iter_init(&iter, watcher->stamps);
    while (g_hash_table_iter_next(&iter, &stamps, NULL))
        g_ptr_array_add(stat_thread->stamps, stamps);
    stat_thread->is_done = false;
    sem_post(&stat_thread->wake);
}

static int on_done(sd_event_source *source, int fd, uint32_t events, void *data)
{
    Watcher *watcher = data;
    StatThread *stat_thread = watcher->stat_thread;
    g_autoptr(GHashTable) changed = NULL;
    eventfd_t count;

    eventfd_read(fd, &count);
    for (unsigned i = watcher->left_behind->len; i-- > 0;) {
        if (((StatThread *)watcher->left_behind->pdata[i])->is_done)
            g_ptr_array_remove_index_fast(watcher->left_behind, i);
    }
    if (!stat_thread || !stat_thread->stamps || !stat_thread->is_done)
        return 0;
    changed = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < stat_thread->stamps->len; i++) {
        if (stat_thread->stamps->pdata[i])
            g_hash_table_add(changed, stat_thread->stamps->pdata[i]);
    }
    clear_work(stat_thread);
    report(watcher, changed);
    return 0;
}

void watcher_look(Watcher *watcher, Snapshot *snapshot, GHashTable *stamps)
{
    watcher->snapshot = snapshot_ref(snapshot);
    watcher->stamps = stamps;
    hand_over(watcher);
}

bool watcher_is_looking(const Watcher *watcher)
{
    return watcher->stamps != NULL;
}

void watcher_poll(Watcher *watcher)
{
    StatThread *stat_thread = watcher->stat_thread;

    for (unsigned i = 0; i < watcher->left_behind->len; i++)
        ((StatThread *)watcher->left_behind->pdata[i])->stall.times_seen++;
    if (!watcher_is_looking(watcher))
        return;
    if (!stat_thread) {
        report(watcher, watcher->stamps);
    } else if (file_progress_stalls(&stat_thread->progress, &stat_thread->stall) >= LEAVE_POLLS) {
        stat_thread->is_left_behind = true;
        stat_thread->stuck_at = file_progress_blame(&stat_thread->progress, OBSTACLE_SILENT);
        g_ptr_array_add(watcher->left_behind, g_steal_pointer(&watcher->stat_thread));
        report(watcher, NULL);
    }
}

bool watcher_is_unsure(const Watcher *watcher)
{
    for (unsigned i = 0; i < watcher->left_behind->len; i++) {
        if (((const StatThread *)watcher->left_behind->pdata[i])->stall.times_seen < HUNG_POLLS)
            return true;
    }
    return false;
}

GPtrArray *watcher_obstacles(const Watcher *watcher)
{
    GPtrArray *obstacles = g_ptr_array_new_with_free_func(g_free);

    for (unsigned i = 0; i < watcher->left_behind->len; i++) {
        const StatThread *stat_thread = watcher->left_behind->pdata[i];

        if (stat_thread->stuck_at)
            g_ptr_array_add(obstacles, g_memdup2(stat_thread->stuck_at, sizeof(Obstacle)));
    }
    return obstacles;
}

Watcher *watcher_new(sd_event *loop, LookHandler on_looked, void *owner, GError **error)
{
    Watcher *watcher = g_new0(Watcher, 1);

    watcher->on_looked = on_looked;
    watcher->owner = owner;
    watcher->left_behind = g_ptr_array_new_with_free_func(stat_thread_free);
    watcher->done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (loop_check(watcher->done_fd < 0 ? -errno
                                        : sd_event_add_io(loop, &watcher->source, watcher->done_fd,
                                                          EPOLLIN, on_done, watcher),
                   error))
        return watcher;
    watcher_free(watcher);
    return NULL;
}

void watcher_free(Watcher *watcher)
{
    if (!watcher)
        return;
    g_clear_pointer(&watcher->stat_thread, stat_thread_free);
    g_ptr_array_unref(watcher->left_behind);
    g_clear_pointer(&watcher->snapshot, snapshot_unref);
    g_clear_pointer(&watcher->stamps, g_hash_table_unref);
    loop_remove(&watcher->source);
    fd_clear(&watcher->done_fd);
    g_free(watcher);
}
