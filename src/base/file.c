// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads a file whole, and remembers enough of its stat() to tell that it has changed since. */
#include "base/file.h"

#include "base/fd.h"
#include "base/loop.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

/* File times advance by timer ticks, so a second write this soon can leave them unchanged. */
#define TIME_GRAIN_US (20 * MSEC)

/* A file that is open for writing, but has not changed for this long, counts as finished. */
#define WRITER_PATIENCE_US (10 * SEC)

typedef struct {
    uint64_t error, device, inode, size, modified_ns, changed_ns;
} FileState;

typedef struct {
    char *path;
    FileState state;
} Stamp;

struct Stamps {
    GArray *files;
    bool unsettled; /* equal states would prove nothing */
    bool half_written;
    int64_t expires_at; /* This is a Unix time, or 0 for never. */
    int64_t valid_from; /* The latest such time that had passed already, or 0. */
};

static uint64_t to_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000 * SEC + (uint64_t)time.tv_nsec;
}

static bool changed_within(uint64_t changed_ns, uint64_t span_us)
{
    return (uint64_t)g_get_real_time() - changed_ns / 1000 < span_us;
}

static FileState state_of(const char *path)
{
    struct stat st;

    if (stat(path, &st) < 0)
        return (FileState){ .error = (uint64_t)errno };
    return (FileState){
        0, st.st_dev, st.st_ino, (uint64_t)st.st_size, to_ns(st.st_mtim), to_ns(st.st_ctim),
    };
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

void stamps_add(Stamps *stamps, const char *path)
{
    Stamp stamp = { g_strdup(path), state_of(path) };

    stamps->unsettled |= changed_within(stamp.state.changed_ns, TIME_GRAIN_US);
    g_array_append_val(stamps->files, stamp);
}

void stamps_expire(Stamps *stamps)
{
    stamps->unsettled = true;
}

void stamps_expire_at(Stamps *stamps, int64_t unix_time)
{
    if (unix_time <= time(NULL))
        stamps->valid_from = MAX(stamps->valid_from, unix_time);
    else if (!stamps->expires_at || unix_time < stamps->expires_at)
        stamps->expires_at = unix_time;
}

bool stamps_changed(const Stamps *stamps)
{
    if (stamps->unsettled || stamps->half_written || time(NULL) < stamps->valid_from ||
        (stamps->expires_at && time(NULL) >= stamps->expires_at))
        return true;
    for (unsigned i = 0; i < stamps->files->len; i++) {
        const Stamp *stamp = &g_array_index(stamps->files, Stamp, i);
        FileState now = state_of(stamp->path);

        if (memcmp(&now, &stamp->state, sizeof(now)) != 0)
            return true;
    }
    return false;
}

bool stamps_half_written(const Stamps *stamps)
{
    return stamps->half_written;
}

/*
 * The first half of a list of rules or CRLs parses well and lets more peers in. The kernel refuses
 * a read lease on a file that is open for writing, and grants one otherwise, which holds writers
 * off until @fd is closed. They would announce themselves by SIGIO; the default action of SIGURG
 * is to do nothing.
 */
static bool has_writer(int fd)
{
    return fcntl(fd, F_SETSIG, SIGURG) == 0 && fcntl(fd, F_SETLEASE, F_RDLCK) < 0 &&
           errno == EAGAIN;
}

static void *reject_errno(const char *path, Stamps *stamps, GError **error)
{
    /* These pass without the file changing. */
    stamps->unsettled |= errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == EAGAIN;
    return reject_null(error, "%s: %s", path, g_strerror(errno));
}

Secret *file_read(const char *path, size_t limit, Stamps *stamps, GError **error)
{
    g_autoptr(Secret) content = NULL;
    AUTO_FD int fd = -1;
    struct stat st;
    ssize_t size;
    bool writer;

    stamps_add(stamps, path);
    fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    writer = fd >= 0 && has_writer(fd);
    if (fd < 0 || fstat(fd, &st) < 0)
        return reject_errno(path, stamps, error);
    if (S_ISDIR(st.st_mode))
        return reject_null(error, "%s: is a directory, not a file", path);
    if (!S_ISREG(st.st_mode))
        return reject_null(error, "%s: is not a regular file", path);
    if ((size_t)st.st_size > limit)
        return reject_null(error, "%s: is larger than the limit of %zu MiB", path, limit / MIB);
    stamps->half_written |= writer && changed_within(to_ns(st.st_ctim), WRITER_PATIENCE_US);

    content = secret_new(NULL, (size_t)st.st_size);
    size = read(fd, content->data, content->size);
    if (size < 0)
        return reject_errno(path, stamps, error);
    if (size != st.st_size)
        return reject_null(error, "%s: changed while it was read", path);
    return g_steal_pointer(&content);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

GPtrArray *file_list(const char *path, unsigned limit, Stamps *stamps, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(DIR) directory = NULL;
    const struct dirent *entry;

    stamps_add(stamps, path);
    directory = opendir(path);
    if (!directory)
        return reject_errno(path, stamps, error);
    /* GDir cannot tell an error from the end, and half a list may let more peers in. */
    for (errno = 0; (entry = readdir(directory)); errno = 0) {
        if (g_str_equal(entry->d_name, ".") || g_str_equal(entry->d_name, ".."))
            continue;
        if (names->len == limit)
            return reject_null(error, "%s: is over the limit of %u files", path, limit);
        g_ptr_array_add(names, g_strdup(entry->d_name));
    }
    if (errno)
        return reject_errno(path, stamps, error);
    g_ptr_array_sort(names, compare_names);
    return g_steal_pointer(&names);
}
