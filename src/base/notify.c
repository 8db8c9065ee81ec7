// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Sends to NOTIFY_SOCKET, handles the descriptors that the service manager keeps, and paces the
 * watchdog.
 */
#include "base/notify.h"

#include "base/fd.h"
#include "base/outbox.h"
#include "base/retry.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

static struct sockaddr_un manager = { .sun_family = AF_UNIX };
static socklen_t manager_size;

/* In the outbox, a message is a descriptor's number or -1, and then the text. */
static ssize_t write_to_manager(const char *data, size_t size, bool may_wait)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = { 0 };
    struct iovec text = { (char *)data + sizeof(int), size - sizeof(int) };
    struct msghdr message = {
        .msg_name = &manager, .msg_namelen = manager_size, .msg_iov = &text, .msg_iovlen = 1
    };
    AUTO_FD int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    int passed;

    if (fd < 0)
        return -1;
    memcpy(&passed, data, sizeof(passed));
    if (passed >= 0) {
        const struct cmsghdr header = { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS };

        memcpy(mempcpy(control, &header, sizeof(header)), &passed, sizeof(passed));
        message.msg_control = control;
        message.msg_controllen = sizeof(control);
    }
    if (TEMP_FAILURE_RETRY(sendmsg(fd, &message, may_wait ? 0 : MSG_DONTWAIT)) < 0)
        return -1;
    return (ssize_t)size;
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

static void send_with_fd(const char *state, int fd)
{
    static Outbox outbox = { .reader.write = write_to_manager };

    if (find_manager())
        outbox_send(&outbox, g_string_append(g_string_new_len((char *)&fd, sizeof(fd)), state));
}

void notify_send(const char *state)
{
    send_with_fd(state, -1);
}

static void remove_from_store(const char *name)
{
    g_autofree char *state = g_strconcat("FDSTOREREMOVE=1\nFDNAME=", name, NULL);

    notify_send(state);
}

/*
 * The caller may have closed @fd by the time that a message is sent. So each name has a copy that
 * stays open under one number, and a message that had to wait passes on the newest.
 */
static int copy_for(const char *name, int fd)
{
    static GHashTable *copies;
    void *known;
    int copy;

    if (!copies)
        copies = g_hash_table_new(g_str_hash, g_str_equal);
    if (g_hash_table_lookup_extended(copies, name, NULL, &known))
        return dup3(fd, GPOINTER_TO_INT(known), O_CLOEXEC);
    copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (copy >= 0)
        g_hash_table_insert(copies, g_strdup(name), GINT_TO_POINTER(copy));
    return copy;
}

void notify_store_fd(const char *name, int fd)
{
    g_autofree char *state = g_strconcat("FDSTORE=1\nFDPOLL=0\nFDNAME=", name, NULL);
    int copy = find_manager() ? copy_for(name, fd) : -1;

    remove_from_store(name);
    if (copy >= 0)
        send_with_fd(state, copy);
}

/*
 * Returns the names of the descriptors that we were started with. One that has been dealt with is
 * empty.
 */
static char **inherited(void)
{
    static char **names;

    if (!names && sd_listen_fds_with_names(true, &names) <= 0)
        names = g_new0(char *, 1);
    return names;
}

int notify_take_fd(const char *name)
{
    char **names = inherited();

    for (int i = 0; *name && names[i]; i++) {
        if (g_str_equal(names[i], name)) {
            *names[i] = '\0';
            return SD_LISTEN_FDS_START + i;
        }
    }
    return -1;
}

void notify_drop_other_fds(void)
{
    char **names = inherited();

    for (int i = 0; names[i]; i++) {
        if (!*names[i])
            continue;
        remove_from_store(names[i]);
        close(SD_LISTEN_FDS_START + i);
        *names[i] = '\0';
    }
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
