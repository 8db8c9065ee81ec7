// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The privileged process. It takes requests from the kernel, holds each socket until it has
 * answered for it exactly once, and does for the children what needs files or keyrings. It never
 * reads from a peer, never waits for a child, and believes a child only about that child's own
 * requests.
 */
#pragma once

#include "base/loop.h"
#include "supervisor/ticket_key.h"

typedef struct Admission Admission;
typedef struct Control Control;
typedef struct Keyrings Keyrings;
typedef struct Listener Listener;
typedef struct Namespaces Namespaces;
typedef struct Oversight Oversight;
typedef struct Pool Pool;
typedef struct Registry Registry;
typedef struct Reporter Reporter;
typedef struct Request Request;
typedef struct Revoker Revoker;
typedef struct Signing Signing;
typedef struct Spawner Spawner;
typedef struct Stats Stats;
typedef struct Store Store;
typedef struct Survey Survey;
typedef struct Tokens Tokens;
typedef struct Upcall Upcall;

typedef struct {
    sd_event *loop;
    Store *store;
    Upcall *upcall;
    Keyrings *keyrings;
    Spawner *spawner;
    Pool *pool;
    Signing *signing;
    Tokens *tokens;
    TicketKey ticket_key;
    Admission *admission;
    Reporter *reporter;
    Listener *listener;     /* NULL until the first children are ready */
    Namespaces *namespaces; /* likewise */

    Oversight *oversight; /* which sets up the next five */
    Stats *stats;
    Registry *registry;
    Survey *survey;
    Revoker *revoker;
    Control *control; /* NULL if we cannot have the socket */

    GHashTable *requests; /* id -> Request, until DONE */
    uint64_t last_request_id;
    bool stopping;
} Supervisor;

/* Runs the daemon. @config_path is NULL for the default. Returns the exit status. */
int supervisor_main(const char *config_path);

/* Reads all files again, as on SIGHUP. False if any has an error. */
bool supervisor_reload(Supervisor *supervisor);

/* From child.c: a child has become ready, or has ended before it was. */
void supervisor_child_started(Supervisor *supervisor, bool ok);
