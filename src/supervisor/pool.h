// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The workers. Each serves one lane, so that one that faces incoming peers never acts as this
 * host's client. A lane grows with its load, and a worker is replaced after a bounded number of
 * handshakes.
 */
#pragma once

#include "supervisor/child.h"

typedef struct Worker Worker;

Pool *pool_new(Supervisor *supervisor);
void pool_free(Pool *pool);

/* Starts the workers that are always there. */
MUST_CHECK bool pool_start(Pool *pool, GError **error);

/* Once a second: ends idle workers and replaces lost ones. */
void pool_tend(Pool *pool);

/* Has every worker replaced once its handshakes are done. */
void pool_renew(Pool *pool);

/* Sends @job to a worker, and sets request->worker. */
MUST_CHECK bool pool_assign(Pool *pool, Request *request, const Message *job, GError **error);

/* Takes @request from its worker, if it has one. Unless that has finished with it, @cancel. */
void pool_release(Request *request, bool cancel);

Child *worker_child(const Worker *worker);
