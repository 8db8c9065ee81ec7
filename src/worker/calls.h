// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Asking the supervisor for what takes a secret. GnuTLS cannot suspend the callbacks that lead
 * here, so a call blocks the whole worker, until @deadline_us at most.
 */
#pragma once

#include "ipc/message.h"

/* Sends @message, whose body holds @call, and returns the reply's result. */
MUST_CHECK Secret *calls_make(const Message *message, uint64_t call, uint64_t deadline_us,
                              GError **error);

/* A number that no other call of this worker has. */
uint64_t calls_next(void);
