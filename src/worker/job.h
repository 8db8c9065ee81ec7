// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A job is one of a worker's handshakes. Each ends in one result, unless the supervisor cancels it.
 */
#pragma once

#include "base/loop.h"
#include "ipc/message.h"
#include "tls/session/context.h"

typedef struct Jobs Jobs;

Jobs *jobs_new(sd_event *loop);

/* Begins the MESSAGE_JOB @message. Takes @fd, which is -1 if there was no room for it. */
void jobs_start(Jobs *jobs, Context *context, const Message *message, int fd);

/* Ends the job for @request, if it still runs, without a result. */
void jobs_remove(Jobs *jobs, uint64_t request);

/* Goes on with the job that waits for this MESSAGE_ANSWER, if it still runs. */
void jobs_take_answer(Jobs *jobs, const Message *message);
