// SPDX-License-Identifier: GPL-2.0-or-later
#include "kernel/netns.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <sched.h>
#include <sys/stat.h>

#define CURRENT "/proc/thread-self/ns/net"

/* Returns 0 if @path is not a namespace. All namespaces are files of one file system. */
static uint64_t id_of(const char *path)
{
    struct stat ours, theirs;

    if (stat(CURRENT, &ours) < 0 || stat(path, &theirs) < 0 || theirs.st_dev != ours.st_dev)
        return 0;
    return theirs.st_ino;
}

uint64_t netns_current_id(void)
{
    return id_of(CURRENT);
}

static void netns_clear(void *data)
{
    Netns *netns = data;

    g_free(netns->path);
    fd_clear(&netns->fd);
}

static bool is_among(const GArray *found, uint64_t id)
{
    for (unsigned i = 0; i < found->len; i++) {
        if (g_array_index(found, Netns, i).id == id)
            return true;
    }
    return false;
}

static void add_path(GArray *found, const char *path)
{
    Netns netns = { .id = id_of(path) };
    struct stat st;

    /* ip-netns(8) makes a plain file first, and mounts the namespace on it a moment later. */
    if (netns.id == 0 || is_among(found, netns.id))
        return;
    netns.fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    netns.errnum = netns.fd < 0 ? errno : ESTALE;
    if (netns.fd >= 0 && (fstat(netns.fd, &st) < 0 || st.st_ino != netns.id))
        fd_clear(&netns.fd);
    netns.path = g_strdup(path);
    g_array_append_val(found, netns);
}

GArray *netns_find(const char *pattern)
{
    GArray *found = g_array_new(false, false, sizeof(Netns));
    glob_t paths = { 0 };

    g_array_set_clear_func(found, netns_clear);
    if (glob(pattern, 0, NULL, &paths) == 0) {
        for (size_t i = 0; i < paths.gl_pathc; i++)
            add_path(found, paths.gl_pathv[i]);
    }
    globfree(&paths);
    return found;
}

static bool move_to(int namespace, GError **error)
{
    if (setns(namespace, CLONE_NEWNET) == 0)
        return true;
    if (errno == EPERM)
        return fail(
            error, CAUSE_UNSUPPORTED,
            "tlshd needs CAP_SYS_ADMIN and setns() for that; under systemd, add the drop-in " DROP_IN_DIR
            "/namespaces.conf");
    if (errno == EINVAL)
        return fail(error, CAUSE_UNSUPPORTED, "it is a namespace of another kind");
    return fail_errno(error, errno, "setns");
}

int netns_enter(const Netns *netns, GError **error)
{
    AUTO_FD int home = open(CURRENT, O_RDONLY | O_CLOEXEC);

    if (home < 0 || netns->fd < 0) {
        cause_set_errno(error, home < 0 ? errno : netns->errnum, "cannot open it");
        return -1;
    }
    /* The way back needs a privilege of its own, so it is tried first. */
    return move_to(home, error) && move_to(netns->fd, error) ? fd_steal(&home) : -1;
}

void netns_return(int home)
{
    if (setns(home, CLONE_NEWNET) < 0)
        g_error("cannot return to our network namespace: %s", g_strerror(errno));
    close(home);
}
