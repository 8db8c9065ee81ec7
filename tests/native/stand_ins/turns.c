// SPDX-License-Identifier: GPL-2.0-or-later
/* For a benchmark: the supervisor's event loop, which tells how long each turn has taken. */
#include "stand_in.h"

#include <stdlib.h>
#include <systemd/sd-event.h>
#include <time.h>

STAND_IN(sd_event_loop);
REAL(sd_event_loop);

#define SHORTEST_REPORTED_MS 0.5

static double now_ms(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* How long this thread has been ready to run while other work had the CPUs. */
static double queued_ms(void)
{
    g_autofree char *text = NULL;
    char *second_field;

    if (!g_file_get_contents("/proc/thread-self/schedstat", &text, NULL, NULL))
        return 0;
    g_ascii_strtoull(text, &second_field, 10);
    return g_ascii_strtod(second_field, NULL) / 1e6;
}

static int dispatch(sd_event *loop)
{
    double start_queued_ms = queued_ms();
    double start_ms = now_ms(CLOCK_MONOTONIC), start_cpu_ms = now_ms(CLOCK_THREAD_CPUTIME_ID);
    int result = sd_event_dispatch(loop);
    double elapsed_ms = now_ms(CLOCK_MONOTONIC) - start_ms;

    if (elapsed_ms >= SHORTEST_REPORTED_MS) {
        double cpu_ms = now_ms(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ms;
        double unqueued_ms = elapsed_ms - (queued_ms() - start_queued_ms);
        GString *event = event_new("turn");

        event_add(event, "elapsed_ms", "%f", elapsed_ms);
        event_add(event, "unqueued_ms", "%f", MAX(unqueued_ms, cpu_ms));
        event_add(event, "cpu_ms", "%f", cpu_ms);
        event_send(event, -1);
    }
    return result;
}

int stand_in_sd_event_loop(sd_event *loop)
{
    int result = 0;

    if (stand_in_is_child() || !getenv("STAND_IN_TIMES_TURNS"))
        return real_sd_event_loop(loop);
    while (result >= 0 && sd_event_get_state(loop) != SD_EVENT_FINISHED) {
        result = sd_event_prepare(loop);
        if (result == 0)
            result = sd_event_wait(loop, UINT64_MAX);
        if (result > 0)
            result = dispatch(loop);
    }
    if (result >= 0)
        sd_event_get_exit_code(loop, &result);
    return result;
}
