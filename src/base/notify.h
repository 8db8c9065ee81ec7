// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Messages for the service manager. sd_notify() waits while the manager's queue is full, and so
 * does sd-event's watchdog. These go through an outbox instead.
 */
#pragma once

#include "base/loop.h"

/* @state is as for sd_notify(). Does nothing without a service manager. */
void notify_send(const char *state);

/* Has the manager keep @fd for our next start, in place of whatever it has under @name. */
void notify_store_fd(const char *name, int fd);

/*
 * Returns what the manager has kept under @name, or -1. The first call must come before any thread.
 */
int notify_take_fd(const char *name);

/* Closes what has not been taken, and has the manager do the same. */
void notify_drop_other_fds(void);

/* If the manager has a watchdog, feeds it for as long as @loop runs. */
MUST_CHECK bool notify_start_watchdog(sd_event *loop, GError **error);
