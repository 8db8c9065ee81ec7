// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Clocks that the test can move. These definitions take the place of the C library's for every
 * library in the process, so GnuTLS, libcrypto, GLib and sd-event all see the same time.
 */
#include "stand_in.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

typedef struct {
    int64_t wall_s;
    int64_t monotonic_s;
} Offsets;

static int ask_kernel(clockid_t clock, struct timespec *now)
{
    return (int)syscall(SYS_clock_gettime, clock, now);
}

/* Libraries read the time before map_offsets() has run. */
static const volatile Offsets *offsets = &(const Offsets){ 0, 0 };
static int (*true_time)(clockid_t clock, struct timespec *now) = ask_kernel;

__attribute__((constructor)) static void map_offsets(void)
{
    g_autofree char *path = stand_in_path("clock");
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    void *shared = fd < 0 ? MAP_FAILED : mmap(NULL, sizeof(Offsets), PROT_READ, MAP_SHARED, fd, 0);

    if (shared == MAP_FAILED)
        g_error("cannot map %s", path);
    close(fd);
    offsets = shared;
    true_time = dlsym(RTLD_NEXT, "clock_gettime");
}

int clock_gettime(clockid_t clock, struct timespec *now)
{
    int result = true_time(clock, now);

    if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)
        now->tv_sec += offsets->wall_s;
    else if (clock == CLOCK_MONOTONIC || clock == CLOCK_BOOTTIME)
        now->tv_sec += offsets->monotonic_s;
    return result;
}

time_t time(time_t *out)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    if (out)
        *out = now.tv_sec;
    return now.tv_sec;
}

int gettimeofday(struct timeval *restrict out, void *restrict zone)
{
    struct timespec now;
    int result = clock_gettime(CLOCK_REALTIME, &now);

    TIMESPEC_TO_TIMEVAL(out, &now);
    return result;
}

/* All our timers are on the monotonic clock. A time of zero would disarm one. */
int timerfd_settime(int fd, int flags, const struct itimerspec *value, struct itimerspec *old)
{
    struct itimerspec moved = *value;

    if (flags & TFD_TIMER_ABSTIME && moved.it_value.tv_sec > 0)
        moved.it_value.tv_sec = MAX(moved.it_value.tv_sec - offsets->monotonic_s, 1);
    return (int)syscall(SYS_timerfd_settime, fd, flags, &moved, old);
}
