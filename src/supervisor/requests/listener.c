// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/requests/listener.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/notify.h"
#include "supervisor/requests/request.h"

#include <errno.h>

/* This is more than the kernel queues. After this many, the rest of the loop gets a turn. */
#define MAX_ACCEPTS_PER_TURN 64

#define RETRY_US (100 * MSEC)

struct Listener {
    Supervisor *supervisor;
    Upcall *upcall;
    const char *netns; /* This is empty for our own. */
    int subscription;
    sd_event_source *io;
    sd_event_source *again;
};

static void accept_all(Listener *listener)
{
    for (int i = 0; i < MAX_ACCEPTS_PER_TURN; i++) {
        UpcallRequest upcall;
        int result = upcall_accept(listener->upcall, &upcall);

        if (result == -EAGAIN)
            return;
        if (result == 0) {
            request_start(listener->supervisor, &upcall, listener->netns);
            continue;
        }
        log_error("The kernel did not hand over a request: %s%s", g_strerror(-result),
                  result == -EACCES
                      ? ". Its keyring is closed to this user; NVMe needs tlshd to run as root."
                      : "");
        /* Most errors use the request up, and others may wait behind it. */
        loop_set_timer(listener->again, loop_now_us() + (result == -EPERM ? 60 * SEC : RETRY_US));
        return;
    }
    loop_set_timer(listener->again, 0);
}

static int on_notification(sd_event_source *source, int fd, uint32_t events, void *listener)
{
    upcall_drain(fd);
    accept_all(listener);
    return 0;
}

static int on_again(sd_event_source *source, uint64_t now_us, void *listener)
{
    accept_all(listener);
    return 0;
}

/*
 * systemd keeps the subscription open while we restart. The kernel then queues requests, where it
 * would otherwise fail them with ESRCH, which an NFS client passes on as an I/O error.
 */
static int subscribe(Upcall *upcall, GError **error)
{
    int fd = notify_take_fd("upcall");

    if (fd >= 0)
        return fd;
    fd = upcall_subscribe(upcall, error);
    if (fd >= 0)
        notify_store_fd("upcall", fd);
    return fd;
}

static Listener *create(Supervisor *supervisor, Upcall *upcall, const char *netns, int subscription,
                        GError **error)
{
    Listener *listener = g_new0(Listener, 1);

    listener->supervisor = supervisor;
    listener->upcall = upcall;
    listener->netns = netns;
    listener->subscription = subscription;
    /* The timer's first firing takes the requests from before we listened. */
    if (listener->subscription >= 0 &&
        loop_check(sd_event_add_io(supervisor->loop, &listener->io, listener->subscription, EPOLLIN,
                                   on_notification, listener),
                   error) &&
        loop_add_timer(supervisor->loop, &listener->again, 0, on_again, listener, error))
        return listener;
    listener_free(listener);
    return NULL;
}

Listener *listener_new(Supervisor *supervisor, GError **error)
{
    return create(supervisor, supervisor->upcall, "", subscribe(supervisor->upcall, error), error);
}

/* systemd gets no copy, which would keep the namespace alive while no daemon runs. */
Listener *listener_new_in_namespace(Supervisor *supervisor, Upcall *upcall, const char *netns,
                                    GError **error)
{
    return create(supervisor, upcall, netns, upcall_subscribe(upcall, error), error);
}

void listener_free(Listener *listener)
{
    if (!listener)
        return;
    loop_remove(&listener->io);
    loop_remove(&listener->again);
    fd_clear(&listener->subscription);
    g_free(listener);
}
