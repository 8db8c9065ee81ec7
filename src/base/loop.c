// SPDX-License-Identifier: GPL-2.0-or-later
/* sd-event's calls, with errors as GError and with timers that keep to the millisecond. */
#include "base/loop.h"

/* sd-event's default would let a timer slip by 250 ms. */
#define ACCURACY_US MSEC

bool loop_check(int result, GError **error)
{
    if (result < 0)
        return fail_errno(error, -result, "event loop");
    return true;
}

bool loop_add_timer(sd_event *loop, sd_event_source **timer, uint64_t when_us,
                    sd_event_time_handler_t handler, void *data, GError **error)
{
    return loop_check(
        sd_event_add_time(loop, timer, CLOCK_MONOTONIC, when_us, ACCURACY_US, handler, data),
        error);
}

void loop_set_timer(sd_event_source *timer, uint64_t when_us)
{
    /* Neither call allocates, so they fail only on a source that is no timer. */
    if (sd_event_source_set_time(timer, when_us) < 0 ||
        sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT) < 0)
        g_error("cannot set a timer");
}

void loop_remove(sd_event_source **source)
{
    *source = sd_event_source_disable_unref(*source);
}
