// SPDX-License-Identifier: GPL-2.0-or-later
#include "kernel/netns.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>

/* All namespaces are files of one file system. */
uint64_t netns_id(const char *path)
{
    struct stat ours, theirs;

    if (stat(NETNS_OURS, &ours) < 0 || stat(path, &theirs) < 0 || theirs.st_dev != ours.st_dev)
        return 0;
    return theirs.st_ino;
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

int netns_enter(const char *path, uint64_t id, GError **error)
{
    AUTO_FD int home = open(NETNS_OURS, O_RDONLY | O_CLOEXEC);
    AUTO_FD int there = home < 0 ? -1 : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    struct stat st;

    if (there < 0 || fstat(there, &st) < 0 || st.st_ino != id) {
        cause_set_errno(error, there < 0 ? errno : ESTALE, "cannot open it");
        return -1;
    }
    /* The way back needs a privilege of its own, so it is tried first. */
    return move_to(home, error) && move_to(there, error) ? g_steal_fd(&home) : -1;
}

void netns_return(int home)
{
    if (setns(home, CLONE_NEWNET) < 0)
        g_error("cannot return to our network namespace: %s", g_strerror(errno));
    close(home);
}
