// SPDX-License-Identifier: GPL-2.0-or-later
/* Sending to NOTIFY_SOCKET, and pacing the watchdog. */
#include "base/notify.h"

#include "base/fd.h"
#include "base/outbox.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#define STORE "FDSTORE=1\n"

static struct sockaddr_un manager = { .sun_family = AF_UNIX };
static socklen_t manager_size;

/* Our own copy, since the caller may have closed the descriptor by the time that it is sent. */
static int fd_to_store = -1;

static ssize_t write_to_manager(const char *data, size_t size, bool may_wait)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = { 0 };
    struct iovec text = { (char *)data, size };
    struct msghdr message = {
        .msg_name = &manager, .msg_namelen = manager_size, .msg_iov = &text, .msg_iovlen = 1
    };
    bool stores = size >= strlen(STORE) && memcmp(data, STORE, strlen(STORE)) == 0;
    AUTO_FD int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    ssize_t sent;

    if (fd < 0)
        return -1;
    if (stores) {
        const struct cmsghdr header = { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS };

        memcpy(mempcpy(control, &header, sizeof(header)), &fd_to_store, sizeof(int));
        message.msg_control = control;
        message.msg_controllen = sizeof(control);
    }
    sent = TEMP_FAILURE_RETRY(sendmsg(fd, &message, may_wait ? 0 : MSG_DONTWAIT));
    if (stores && (sent >= 0 || may_wait))
        fd_clear(&fd_to_store);
    return sent;
}

/* A name that starts with "@" is in the abstract namespace. */
static bool find_manager(void)
{
    const char *name = getenv("NOTIFY_SOCKET");

    if (manager_size > 0)
        return true;
    if (!name || (*name != '/' && *name != '@') || strlen(name) >= sizeof(manager.sun_path))
        return false;
    g_strlcpy(manager.sun_path, name, sizeof(manager.sun_path));
    if (*name == '@')
        manager.sun_path[0] = '\0';
    manager_size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(name));
    return true;
}

void notify_send(const char *state)
{
    static Outbox outbox = { .reader.write = write_to_manager };

    if (find_manager())
        outbox_send(&outbox, g_string_new(state));
}

void notify_store_fd(const char *name, int fd)
{
    g_autofree char *state = g_strconcat(STORE "FDPOLL=0\nFDNAME=", name, NULL);

    if (!find_manager())
        return;
    fd_to_store = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    notify_send(state);
}

static int feed_watchdog(sd_event_source *timer, uint64_t due_us, void *period_us)
{
    notify_send("WATCHDOG=1");
    loop_set_timer(timer, loop_now_us() + *(const uint64_t *)period_us / 4);
    return 0;
}

bool notify_start_watchdog(sd_event *loop, GError **error)
{
    static uint64_t period_us;

    return sd_watchdog_enabled(false, &period_us) <= 0 ||
           loop_add_timer(loop, NULL, 0, feed_watchdog, &period_us, error);
}
