// SPDX-License-Identifier: GPL-2.0-or-later
/* For a benchmark: the supervisor's event loop, which tells how long each of its turns has taken.
 */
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

static int dispatch(sd_event *loop)
{
    double start_ms = now_ms(CLOCK_MONOTONIC), start_cpu_ms = now_ms(CLOCK_THREAD_CPUTIME_ID);
    int result = sd_event_dispatch(loop);
    double elapsed_ms = now_ms(CLOCK_MONOTONIC) - start_ms;

    if (elapsed_ms >= SHORTEST_REPORTED_MS) {
        GString *event = event_new("turn");

        event_add(event, "elapsed_ms", "%f", elapsed_ms);
        event_add(event, "cpu_ms", "%f", now_ms(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ms);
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
