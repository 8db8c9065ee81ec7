// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Makes a call that can hang, such as one into a file system or a name service, in a thread of its
 * own. The thread touches nothing but its argument, and a call that never returns can be abandoned.
 */
#pragma once

#include "base/cause.h"

#include <stdint.h>

typedef struct Background Background;

/* Starts @call with @data. It takes @data even if it fails, and frees it with @free_data. */
MUST_CHECK Background *background_start(void (*call)(void *data), void *data,
                                        GDestroyNotify free_data, GError **error);

/* It becomes readable when the call has returned. */
int background_fd(const Background *background);

/*
 * Returns the data once the call has returned, or NULL if it has not by @deadline_us. That time may
 * be in the past.
 */
void *background_wait(Background *background, uint64_t deadline_us);

/* Never waits. If the call is still running, its thread frees the data later. */
void background_free(Background *background);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Background, background_free)
