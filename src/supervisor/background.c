// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/background.h"

#include "base/fd.h"
#include "base/loop.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

/* The caller and the thread each hold a reference. */
struct Background {
    void (*call)(void *data);
    void *data;
    GDestroyNotify free_data;
    int fd;
    int has_returned; /* Both threads use this, with atomic operations. */
};

static void clear(void *data)
{
    Background *background = data;

    background->free_data(background->data);
    fd_clear(&background->fd);
}

void background_free(Background *background)
{
    if (background)
        g_atomic_rc_box_release_full(background, clear);
}

static void *run(void *data)
{
    Background *background = data;

    background->call(background->data);
    g_atomic_int_set(&background->has_returned, true);
    eventfd_write(background->fd, 1);
    background_free(background);
    return NULL;
}

/* The thread inherits our signal mask, so the event loop still gets every signal. */
Background *background_start(void (*call)(void *data), void *data, GDestroyNotify free_data,
                             GError **error)
{
    g_autoptr(Background) background = g_atomic_rc_box_new(Background);
    GThread *thread;

    *background = (Background){ call, data, free_data, eventfd(0, EFD_CLOEXEC), false };
    if (background->fd < 0) {
        cause_set_errno(error, errno, "cannot start a thread");
        return NULL;
    }
    thread = g_thread_try_new("tlshd-lookup", run, g_atomic_rc_box_acquire(background), error);
    if (!thread) {
        background_free(background);
        return NULL;
    }
    g_thread_unref(thread);
    return g_steal_pointer(&background);
}

int background_fd(const Background *background)
{
    return background->fd;
}

void *background_wait(Background *background, uint64_t deadline_us)
{
    struct pollfd returned = { .fd = background->fd, .events = POLLIN };

    while (!g_atomic_int_get(&background->has_returned)) {
        uint64_t now_us = loop_now_us();

        if (now_us >= deadline_us)
            return NULL;
        poll(&returned, 1, (int)((deadline_us - now_us) / MSEC + 1));
    }
    return background->data;
}
