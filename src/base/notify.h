// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Messages for the service manager. sd_notify() waits while the manager's queue is full, and so
 * does sd-event's watchdog. These go through an outbox instead.
 */
#pragma once

#include "base/loop.h"

/* @state is as for sd_notify(). Does nothing without a service manager. */
void notify_send(const char *state);

/* Has the manager keep @fd under @name, and pass it to our next start. Call it once at most. */
void notify_store_fd(const char *name, int fd);

/* If the manager has a watchdog, feeds it for as long as @loop runs. */
MUST_CHECK bool notify_start_watchdog(sd_event *loop, GError **error);
