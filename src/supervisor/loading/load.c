// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/loading/load.h"

#include "base/fd.h"
#include "creds/snapshot_private.h"
#include "ipc/parcel.h"
#include "ipc/sealed.h"
#include "supervisor/children/child.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#define POLL_US (100 * MSEC)

/* A call on a file that lasts for this many polls is taken to hang. */
#define STALLED_POLLS 20

#define DEADLINE_US (120 * SEC)

/* If this many children die or run out of time, no single file is the cause. */
#define MAX_FAILURES 4

struct Load {
    LoadParams params;
    GPtrArray *obstacles;
    sd_event_source *timer;
    unsigned failures;
    bool has_hung;

    /* These are of the current attempt. */
    Child *child;
    uint64_t started_us;
    FileProgress *progress;
    StallCount stall;
    int exported_fd;
    Secret *parcel;
    bool is_finished;
    LoadedBody finished;
};

void loaded_clear(Loaded *loaded)
{
    g_clear_pointer(&loaded->snapshot, snapshot_unref);
    g_clear_pointer(&loaded->exported, g_bytes_unref);
    fd_clear(&loaded->exported_fd);
}

bool loaded_copy(Loaded *copy, const Loaded *loaded, GError **error)
{
    *copy = (Loaded){ snapshot_ref(loaded->snapshot), g_bytes_ref(loaded->exported),
                      fcntl(loaded->exported_fd, F_DUPFD_CLOEXEC, 0) };
    if (copy->exported_fd < 0)
        return fail_errno(error, errno, "cannot copy the configuration");
    return true;
}

static void end_attempt(Load *load)
{
    g_clear_pointer(&load->child, child_free);
    if (load->progress)
        munmap(g_steal_pointer(&load->progress), sizeof(FileProgress));
    fd_clear(&load->exported_fd);
    g_clear_pointer(&load->parcel, secret_free);
}

static bool unpack_result(Load *load, LoadResult *result, GError **error)
{
    const Loaded *current = load->params.current;
    Unpack unpack = { .rest = { load->parcel->data, load->parcel->size } };
    Loaded *next = &result->loaded;

    if (!load->finished.has_snapshot) {
        problems_unpack(result->problems, &unpack);
        return true;
    }
    next->exported_fd = fd_steal(&load->exported_fd);
    if (next->exported_fd >= 0)
        next->exported = sealed_map(next->exported_fd, error);
    else if (current->exported)
        next->exported = g_bytes_ref(current->exported);
    if (next->exported)
        next->snapshot = snapshot_private_unpack(next->exported, &unpack, current->snapshot);
    result->impact = load->finished.impact;
    return next->snapshot || (!*error && config_error(error, "the loader's answer is malformed"));
}

/* With no @failure, the child has answered. */
static void finish(Load *load, const char *failure)
{
    g_autoptr(GPtrArray) problems = problems_new();
    LoadResult result = { .loaded.exported_fd = -1, .problems = problems };
    g_autoptr(GError) error = NULL;

    if (failure || !unpack_result(load, &result, &error))
        problems_add(problems, PROBLEM_LOAD_FAILED, "The files could not be loaded: %s",
                     failure ? failure : error->message);
    end_attempt(load);
    loop_remove(&load->timer);
    load->params.on_done(load->params.owner, &result);
    loaded_clear(&result.loaded);
}

static bool on_message(void *owner, const Message *message)
{
    Load *load = owner;

    if (load->is_finished)
        return false;
    if (message->type == MESSAGE_PART)
        return parcel_add(&load->parcel, message);
    if (message->type == MESSAGE_SNAPSHOT && load->exported_fd < 0) {
        load->exported_fd = fcntl(message->fd, F_DUPFD_CLOEXEC, 0);
        return load->exported_fd >= 0;
    }
    if (message->type != MESSAGE_LOADED || !load->parcel)
        return false;
    load->finished = *(const LoadedBody *)message->body;
    load->is_finished = true;
    child_kill(load->child, NULL);
    return true;
}

static bool start_attempt(Load *load, GError **error);

static gboolean same_path(const void *a, const void *b)
{
    return g_str_equal(((const Obstacle *)a)->path, ((const Obstacle *)b)->path);
}

/* Each attempt skips one more file than the last, so the attempts cannot go on for ever. */
static void try_without_last_file(Load *load, ObstacleKind kind)
{
    g_autofree Obstacle *obstacle = file_progress_blame(load->progress, kind);
    g_autoptr(GError) error = NULL;

    end_attempt(load);
    load->has_hung |= kind == OBSTACLE_SILENT;
    load->failures += kind != OBSTACLE_SILENT;
    if (!obstacle || load->failures == MAX_FAILURES ||
        g_ptr_array_find_with_equal_func(load->obstacles, obstacle, same_path, NULL)) {
        finish(load, kind == OBSTACLE_FATAL ? "the loader died" : "the loader does not answer");
        return;
    }
    g_ptr_array_add(load->obstacles, g_steal_pointer(&obstacle));
    if (!start_attempt(load, &error))
        finish(load, error->message);
}

static void on_child_exit(void *owner)
{
    Load *load = owner;

    if (load->is_finished)
        finish(load, NULL);
    else
        try_without_last_file(load, OBSTACLE_FATAL);
}

static int on_poll(sd_event_source *source, uint64_t now_us, void *data)
{
    Load *load = data;

    loop_set_timer(source, loop_now_us() + POLL_US);
    if (load->is_finished)
        return 0;
    if (file_progress_stalls(load->progress, &load->stall) >= STALLED_POLLS)
        try_without_last_file(load, OBSTACLE_SILENT);
    else if (loop_now_us() - load->started_us > DEADLINE_US)
        try_without_last_file(load, OBSTACLE_SLOW);
    return 0;
}

/* Returns a descriptor for the page. It is sealed, so that the child cannot shrink it. */
static int share_progress(Load *load, GError **error)
{
    AUTO_FD int fd = memfd_create("tlshd-progress", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    void *page = MAP_FAILED;

    if (fd >= 0 && ftruncate(fd, sizeof(FileProgress)) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW) == 0)
        page = mmap(NULL, sizeof(FileProgress), PROT_READ, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED) {
        cause_set_errno(error, errno, "cannot share a page with the loader");
        return -1;
    }
    load->progress = page;
    return fd_steal(&fd);
}

static void send_part(void *child, const Message *part)
{
    child_send(child, part);
}

static void send_current(Child *child, const Loaded *current)
{
    g_autoptr(Secret) pack = NULL;

    snapshot_private_pack(current->snapshot, &pack);
    child_send(child, &(Message){ .type = MESSAGE_SNAPSHOT, .fd = current->exported_fd });
    parcel_send(pack, send_part, child);
}

static bool start_attempt(Load *load, GError **error)
{
    static const ChildHandlers handlers = { on_message, on_child_exit };
    const LoadParams *params = &load->params;
    AUTO_FD int progress_fd = share_progress(load, error);
    LoadBody body = { .reason = params->reason };

    if (progress_fd >= 0)
        load->child = child_new(params->spawner, CHILD_LOADER, NULL, &handlers, load, error);
    if (!load->child)
        return false;
    load->started_us = loop_now_us();
    load->stall = (StallCount){ 0 };
    if (params->current->snapshot)
        send_current(load->child, params->current);
    else if (load->has_hung && params->kept_fd >= 0)
        child_send(load->child, &(Message){ .type = MESSAGE_SNAPSHOT, .fd = params->kept_fd });
    for (unsigned i = 0; i < load->obstacles->len; i++)
        child_send(load->child,
                   &(Message){ .type = MESSAGE_OBSTACLE, .body = load->obstacles->pdata[i] });
    if (params->candidate >= 0)
        child_send(load->child, &(Message){ .type = MESSAGE_CANDIDATE, .fd = params->candidate });
    memcpy(body.pin_key, token_pin_key(), sizeof(body.pin_key));
    child_send(load->child, &(Message){ MESSAGE_LOAD, &body, params->path,
                                        params->path ? strlen(params->path) : 0, progress_fd });
    explicit_bzero(&body, sizeof(body));
    return true;
}

Load *load_start(const LoadParams *params, GPtrArray *obstacles, GError **error)
{
    Load *load = g_new(Load, 1);

    *load = (Load){ *params, obstacles, .exported_fd = -1 };
    if (loop_add_timer(params->spawner->loop, &load->timer, loop_now_us() + POLL_US, on_poll, load,
                       error) &&
        start_attempt(load, error))
        return load;
    load_free(load);
    return NULL;
}

void load_free(Load *load)
{
    if (!load)
        return;
    end_attempt(load);
    loop_remove(&load->timer);
    g_ptr_array_unref(load->obstacles);
    g_free(load);
}

char *load_current_file(const Load *load)
{
    g_autofree Obstacle *at = file_progress_blame(load->progress, OBSTACLE_SLOW);

    return at ? g_strdup(at->path) : NULL;
}
