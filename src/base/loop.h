// SPDX-License-Identifier: GPL-2.0-or-later
/* These are timers on sd-event. All times are microseconds on the monotonic clock. */
#pragma once

#include "base/cause.h"

#include <stdint.h>
#include <systemd/sd-event.h>

#define MSEC 1000ULL
#define SEC (1000 * MSEC)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sd_event, sd_event_unref)

static inline uint64_t loop_now_us(void)
{
    return (uint64_t)g_get_monotonic_time();
}

/* Passes on the result of an sd-event call: false, with @error set, if it is negative. */
MUST_CHECK bool loop_check(int result, GError **error);

/* Adds a timer that fires once at @when_us. */
MUST_CHECK bool loop_add_timer(sd_event *loop, sd_event_source **timer, uint64_t when_us,
                               sd_event_time_handler_t handler, void *data, GError **error);

/* Makes @timer fire once more, at @when_us. */
void loop_set_timer(sd_event_source *timer, uint64_t when_us);

/* Stops and frees *@source, if any. Do this before closing the descriptor that it watches. */
void loop_remove(sd_event_source **source);
