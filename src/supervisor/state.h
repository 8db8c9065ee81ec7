// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * This struct holds the parts of the supervisor. The code in requests/ and control/ needs many of
 * them.
 */
#pragma once

#include "base/loop.h"
#include "supervisor/requests/ticket_key.h"

typedef struct Admission Admission;
typedef struct Connections Connections;
typedef struct Control Control;
typedef struct HandshakeLog HandshakeLog;
typedef struct Health Health;
typedef struct Keyrings Keyrings;
typedef struct KeySigner KeySigner;
typedef struct Listener Listener;
typedef struct Loader Loader;
typedef struct Lookups Lookups;
typedef struct Namespaces Namespaces;
typedef struct Pool Pool;
typedef struct Spawner Spawner;
typedef struct Stats Stats;
typedef struct Tokens Tokens;
typedef struct Upcall Upcall;

typedef struct {
    sd_event *loop;
    int lock; /* See lock.h. */
    char *keylog_path;
    Loader *loader;
    Stats *stats;
    Spawner *spawner;
    KeySigner *key_signer;
    Tokens *tokens;
    Lookups *lookups;
    Connections *connections;

    Upcall *upcall;
    Keyrings *keyrings;
    TicketKey ticket_key;
    Admission *admission;
    Pool *pool;
    HandshakeLog *handshake_log;
    GHashTable *requests; /* This maps an id to its Request, until DONE is sent. */
    uint64_t last_request_id;
    Listener *listener;     /* This is NULL until is_serving. */
    Namespaces *namespaces; /* This too is NULL until the daemon serves. */

    Health *health;
    Control *control; /* This is NULL if we cannot have the socket. */

    bool is_serving; /* The first children are ready, and requests are being taken. */
    bool is_stopping;
} Supervisor;
