// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Asks the supervisor for whatever needs a secret. GnuTLS cannot suspend the callbacks that lead
 * here, so a call blocks the whole worker, until its job's deadline at most. Only a lookup does not
 * block: its MESSAGE_ANSWER comes among the jobs.
 */
#pragma once

#include "tls/session/session.h"

/* This is the job that a call is made for. */
typedef struct {
    uint64_t request;
    uint64_t deadline_us;
    const Session *session;
} CallContext;

/* Their owner is a CallContext. */
extern const SessionHooks calls_hooks;
