// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Compares the registry with the kernel's list of sockets, in every namespace that it has been
 * given, and drops the connections that have closed. A scan reads one batch per turn of the loop,
 * so that handshakes go on however many sockets the host has.
 */
#pragma once

#include "base/loop.h"
#include "supervisor/connections/registry.h"

typedef struct Scanner Scanner;

/* This is a live kernel TLS connection that a scan has found. */
typedef struct {
    const DiagSocket *socket;
    uint64_t netns;
    const char *netns_name; /* This is NULL for the daemon's own. */
    Connection *connection; /* This is NULL if we did not make it. */
} LiveSocket;

typedef struct {
    void (*on_live_socket)(void *owner, const LiveSocket *live); /* It may be NULL. */
    /* With an error, some sockets were left out. */
    void (*on_done)(void *owner, const GError *error);
} ScanHandlers;

MUST_CHECK Scanner *scanner_new(sd_event *loop, Registry *registry, GError **error);
void scanner_free(Scanner *scanner);

/* Takes @diag. Connections in a namespace that is not here are forgotten after some minutes. */
void scanner_add_namespace(Scanner *scanner, Diag *diag, const char *name);
void scanner_remove_namespace(Scanner *scanner, uint64_t netns);

/* Has a scan begin after this call. The handlers run from the loop. */
void scanner_request(Scanner *scanner, const ScanHandlers *handlers, void *owner);
void scanner_cancel(Scanner *scanner, void *owner);

/* Call this once a second. It begins a scan if the registry has grown, or the last was long ago. */
void scanner_tick(Scanner *scanner);

/* Returns how far kTLS's counts have risen since the last call, in all namespaces together. */
TlsCounts scanner_take_counts(Scanner *scanner);

/* Closes a socket that a scan has seen. Fails as diag_destroy() does. */
MUST_CHECK bool scanner_close(Scanner *scanner, uint64_t netns, const SocketId *id, GError **error);
