// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The pool holds the workers. A lane is a group of workers for one role and transport. Each worker
 * serves one lane, so that one that faces incoming peers never acts as this host's client. A lane
 * grows with its load, and a worker is replaced after a bounded number of handshakes.
 */
#pragma once

#include "supervisor/children/child.h"
#include "supervisor/loading/loader.h"

typedef struct Pool Pool;
typedef struct Worker Worker;

/* This ties a request to a worker. It is all zero until the request has one. */
typedef struct {
    Worker *worker; /* This is NULL unless one holds it. */
    GList link;
    uint64_t request;
    /* This is the number of the call for a signature that the worker is blocked on, or 0. */
    uint64_t awaited_call;
} Assignment;

typedef struct {
    /* It returns false if @message breaks the protocol. */
    bool (*on_message)(void *owner, const Worker *worker, const Message *message);

    /* The worker that held @request has ended. This must release the assignment. */
    void (*on_lost)(void *owner, uint64_t request);
} PoolHandlers;

Pool *pool_new(Spawner *spawner, const Loader *loader, const PoolHandlers *handlers, void *owner);
void pool_free(Pool *pool);

/* Starts the workers that are always there. */
MUST_CHECK bool pool_start(Pool *pool, GError **error);

/* Call this once a second. It ends idle workers and replaces lost ones. */
void pool_tick(Pool *pool);

/* Has every worker replaced once its handshakes are done. */
void pool_renew(Pool *pool);

/* Returns the usual lane for such a handshake. Any other name makes a lane too. */
const char *pool_lane(const HandshakeParams *params);

/* Sends the MESSAGE_JOB @job to a worker of @lane, and fills in @assignment. */
MUST_CHECK bool pool_assign(Pool *pool, const char *lane, const Message *job,
                            Assignment *assignment, GError **error);

/* Takes the request from its worker, if it has one. With @cancel, the worker is told to stop. */
void pool_release(Assignment *assignment, bool cancel);

Child *worker_child(const Worker *worker);
