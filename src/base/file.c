// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads a file or a directory whole, in steps that the file guard can follow. */
#include "base/file.h"

#include "base/fd.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

/* A file that is only large or slow must not look like one that hangs. */
#define READ_STEP (256 * KIB)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

static void *config_error_errno(const char *path, Stamps *stamps, GError **error)
{
    /* These pass without the file changing. */
    if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == EAGAIN)
        stamps_expire(stamps);
    return config_error_null(error, "%s: %s", path, g_strerror(errno));
}

bool file_check_obstacle(const char *path, GError **error)
{
    const Obstacle *obstacle = file_guard_find(path);

    if (obstacle)
        return config_error(error, "%s: %s", path, obstacle_text(obstacle->kind));
    return true;
}

static void note_progress(const Stamp *stamp)
{
    file_guard_leave();
    file_guard_enter(stamp->path, &stamp->state);
}

static Secret *read_whole(Stamp *stamp, size_t limit, Stamps *stamps, GError **error)
{
    const char *path = stamp->path;
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    g_autoptr(Secret) content = NULL;
    struct stat st, after;

    stamp->had_writer = fd >= 0 && file_has_writer(fd);
    if (fd < 0 || fstat(fd, &st) < 0)
        return config_error_errno(path, stamps, error);
    if (S_ISDIR(st.st_mode))
        return config_error_null(error, "%s: is a directory, not a file", path);
    if (!S_ISREG(st.st_mode))
        return config_error_null(error, "%s: is not a regular file", path);
    if ((size_t)st.st_size > limit)
        return config_error_null(error, "%s: is larger than the limit of %zu MiB", path,
                                 limit / MIB);

    content = secret_new(NULL, (size_t)st.st_size);
    for (size_t done = 0; done < content->size; note_progress(stamp)) {
        ssize_t size = read(fd, content->data + done, MIN(content->size - done, READ_STEP));

        if (size < 0)
            return config_error_errno(path, stamps, error);
        if (size == 0)
            return config_error_null(error, "%s: changed while it was read", path);
        done += (size_t)size;
    }
    /* Without a lease, a writer may have started meanwhile. */
    if (fstat(fd, &after) == 0 && memcmp(&after.st_mtim, &st.st_mtim, sizeof(st.st_mtim)) != 0)
        return config_error_null(error, "%s: changed while it was read", path);
    return g_steal_pointer(&content);
}

Secret *file_read(const char *path, size_t limit, Stamps *stamps, GError **error)
{
    Stamp *stamp = stamps_add(stamps, path);
    Secret *content;

    if (!file_check_obstacle(path, error))
        return NULL;
    file_guard_enter(path, &stamp->state);
    content = read_whole(stamp, limit, stamps, error);
    file_guard_leave();
    return content;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static GPtrArray *list_whole(const Stamp *stamp, unsigned limit, Stamps *stamps, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(DIR) directory = opendir(stamp->path);
    const struct dirent *entry;

    if (!directory)
        return config_error_errno(stamp->path, stamps, error);
    /* GDir cannot tell an error from the end, and half a list may let more peers in. */
    for (errno = 0; (entry = readdir(directory)); errno = 0) {
        note_progress(stamp);
        if (g_str_equal(entry->d_name, ".") || g_str_equal(entry->d_name, ".."))
            continue;
        if (names->len == limit)
            return config_error_null(error, "%s: is over the limit of %u files", stamp->path,
                                     limit);
        g_ptr_array_add(names, g_strdup(entry->d_name));
    }
    if (errno)
        return config_error_errno(stamp->path, stamps, error);
    g_ptr_array_sort(names, compare_names);
    return g_steal_pointer(&names);
}

GPtrArray *file_list(const char *path, unsigned limit, Stamps *stamps, GError **error)
{
    const Stamp *stamp = stamps_add(stamps, path);
    GPtrArray *names;

    if (!file_check_obstacle(path, error))
        return NULL;
    file_guard_enter(path, &stamp->state);
    names = list_whole(stamp, limit, stamps, error);
    file_guard_leave();
    return names;
}

bool file_is_absent(const char *path)
{
    uint64_t error = file_state(path).error;

    return error == ENOENT || error == ENOTDIR || error == ELOOP;
}
