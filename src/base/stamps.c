// SPDX-License-Identifier: GPL-2.0-or-later
/* Compares files with their stamps, and finds out whether one is still being written. */
#include "base/stamps.h"

#include "base/fd.h"
#include "base/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <time.h>

/* File times advance by timer ticks, so a second write this soon can leave them unchanged. */
#define TIME_GRAIN_US (20 * MSEC)

/* A file that is open for writing, but has not changed for this long, counts as finished. */
#define WRITER_PATIENCE_US (10 * SEC)

/* This is the same limit for a file if we may not ask whether it is open. */
#define UNSEEN_WRITER_PATIENCE_US (2 * SEC)

#define RETRY_S 60

static uint64_t to_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000 * SEC + (uint64_t)time.tv_nsec;
}

static bool changed_within(const FileState *state, uint64_t span_us)
{
    return (uint64_t)g_get_real_time() - state->changed_ns / 1000 < span_us;
}

static bool same_state(const FileState *a, const FileState *b)
{
    return memcmp(a, b, sizeof(*a)) == 0;
}

static FileState state_of(const struct stat *st)
{
    return (FileState){ .mode = st->st_mode,
                        .device = st->st_dev,
                        .inode = st->st_ino,
                        .size = (uint64_t)st->st_size,
                        .modified_ns = to_ns(st->st_mtim),
                        .changed_ns = to_ns(st->st_ctim) };
}

FileState file_state(const char *path)
{
    const Obstacle *obstacle = file_guard_find(path);
    FileState state;
    struct stat st;

    if (obstacle)
        return obstacle->state;
    file_guard_enter(path, NULL);
    state = stat(path, &st) < 0 ? (FileState){ .error = (uint64_t)errno } : state_of(&st);
    file_guard_leave();
    file_guard_blame(path, &state);
    return state;
}

static void stamp_clear(void *stamp)
{
    g_free(((Stamp *)stamp)->path);
}

Stamps *stamps_new(void)
{
    Stamps *stamps = g_new0(Stamps, 1);

    stamps->files = g_array_new(false, false, sizeof(Stamp));
    g_array_set_clear_func(stamps->files, stamp_clear);
    return stamps;
}

void stamps_free(Stamps *stamps)
{
    if (!stamps)
        return;
    g_array_unref(stamps->files);
    g_free(stamps);
}

Stamp *stamps_add(Stamps *stamps, const char *path)
{
    Stamp stamp = { g_strdup(path), file_state(path), false };

    /* To wait for the file to settle costs less than to load it twice. */
    if (changed_within(&stamp.state, TIME_GRAIN_US)) {
        g_usleep(TIME_GRAIN_US);
        stamp.state = file_state(path);
    }
    if (changed_within(&stamp.state, TIME_GRAIN_US))
        stamps_expire(stamps);
    if (file_guard_find(path))
        stamps->retry_at = time(NULL) + RETRY_S;
    g_array_append_val(stamps->files, stamp);
    return &g_array_index(stamps->files, Stamp, stamps->files->len - 1);
}

bool stamps_have(const Stamps *stamps, const char *path)
{
    for (unsigned i = 0; i < stamps->files->len; i++) {
        if (g_str_equal(g_array_index(stamps->files, Stamp, i).path, path))
            return true;
    }
    return false;
}

static bool is_on_nfs(int fd)
{
    struct statfs fs;

    return fstatfs(fd, &fs) == 0 && fs.f_type == NFS_SUPER_MAGIC;
}

/*
 * The first half of a list of rules or CRLs parses well and lets more peers in. The kernel refuses
 * a read lease on a file that is open for writing, and grants one otherwise, which holds writers
 * off until @fd is closed. They would announce themselves by SIGIO; the default action of SIGURG
 * is to do nothing.
 *
 * A lease on another user's file takes CAP_LEASE, and one on NFS a delegation. Without those, a
 * file whose last change was a write gets a pause. A file that was renamed into place has a later
 * change than that, unless both fell within one timer tick.
 */
bool file_has_writer(int fd)
{
    FileState state;
    struct stat st;
    int refusal;

    if (fcntl(fd, F_SETSIG, SIGURG) < 0 || fcntl(fd, F_SETLEASE, F_RDLCK) == 0)
        return false;
    refusal = errno;
    if (fstat(fd, &st) < 0)
        return false;
    state = state_of(&st);
    if (refusal == EACCES || is_on_nfs(fd))
        return state.modified_ns == state.changed_ns &&
               changed_within(&state, UNSEEN_WRITER_PATIENCE_US);
    return refusal == EAGAIN && changed_within(&state, WRITER_PATIENCE_US);
}

void stamps_expire(Stamps *stamps)
{
    stamps->is_unsettled = true;
}

void stamps_expire_at(Stamps *stamps, int64_t unix_time)
{
    if (unix_time <= time(NULL))
        stamps->valid_from = MAX(stamps->valid_from, unix_time);
    else if (!stamps->expires_at || unix_time < stamps->expires_at)
        stamps->expires_at = unix_time;
}

static bool is_being_written(const char *path, const FileState *state)
{
    bool is_open;
    int fd;

    if (!S_ISREG(state->mode) || file_guard_find(path))
        return false;
    file_guard_enter(path, NULL);
    fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    is_open = fd >= 0 && file_has_writer(fd);
    fd_clear(&fd);
    file_guard_leave();
    return is_open;
}

/* While the writer is at work, there is nothing to gain from reading its file again. */
static bool stamp_changed(const Stamp *stamp)
{
    FileState now = file_state(stamp->path);

    if (stamp->had_writer)
        return !is_being_written(stamp->path, &now);
    return !same_state(&now, &stamp->state);
}

bool stamps_changed(const Stamps *stamps)
{
    if ((stamps->is_unsettled && !stamps_half_written(stamps)) || time(NULL) < stamps->valid_from ||
        (stamps->expires_at && time(NULL) >= stamps->expires_at))
        return true;
    for (unsigned i = 0; i < stamps->files->len; i++) {
        if (stamp_changed(&g_array_index(stamps->files, Stamp, i)))
            return true;
    }
    return false;
}

bool stamps_want_retry(const Stamps *stamps)
{
    /* The clock may have been set back. */
    return stamps->retry_at && ABS(stamps->retry_at - RETRY_S - time(NULL)) >= RETRY_S;
}

bool stamps_half_written(const Stamps *stamps)
{
    for (unsigned i = 0; i < stamps->files->len; i++) {
        if (g_array_index(stamps->files, Stamp, i).had_writer)
            return true;
    }
    return false;
}

bool stamps_hung(const Stamps *stamps)
{
    for (unsigned i = 0; i < stamps->files->len; i++) {
        const Obstacle *obstacle = file_guard_find(g_array_index(stamps->files, Stamp, i).path);

        if (obstacle && obstacle->kind == OBSTACLE_SILENT)
            return true;
    }
    return false;
}

const char *stamps_find_change(const Stamps *before, const Stamps *now)
{
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);

    for (unsigned i = 0; i < before->files->len; i++) {
        Stamp *stamp = &g_array_index(before->files, Stamp, i);

        g_hash_table_insert(known, stamp->path, stamp);
    }
    /* A directory comes before its files, and changes with them. */
    for (unsigned i = now->files->len; i-- > 0;) {
        const Stamp *stamp = &g_array_index(now->files, Stamp, i);
        const Stamp *old = g_hash_table_lookup(known, stamp->path);

        if (!old || old->had_writer || !same_state(&old->state, &stamp->state))
            return stamp->path;
    }
    return NULL;
}

void stamps_pack(const Stamps *stamps, Secret **pack)
{
    pack_number(pack, stamps->is_unsettled);
    pack_number(pack, (uint64_t)stamps->expires_at);
    pack_number(pack, (uint64_t)stamps->valid_from);
    pack_number(pack, (uint64_t)stamps->retry_at);
    pack_number(pack, stamps->files->len);
    for (unsigned i = 0; i < stamps->files->len; i++) {
        const Stamp *stamp = &g_array_index(stamps->files, Stamp, i);

        pack_text(pack, stamp->path);
        pack_bytes(pack, &stamp->state, sizeof(stamp->state));
        pack_number(pack, stamp->had_writer);
    }
}

void stamps_unpack(Stamps *stamps, Unpack *unpack)
{
    stamps->is_unsettled = unpack_number(unpack);
    stamps->expires_at = (int64_t)unpack_number(unpack);
    stamps->valid_from = (int64_t)unpack_number(unpack);
    stamps->retry_at = (int64_t)unpack_number(unpack);
    for (unsigned left = unpack_count(unpack); left > 0; left--) {
        Stamp stamp = { .path = g_strdup(unpack_text(unpack)) };

        unpack_into(unpack, &stamp.state, sizeof(stamp.state));
        stamp.had_writer = unpack_number(unpack);
        g_array_append_val(stamps->files, stamp);
    }
}
