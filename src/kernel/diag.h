// SPDX-License-Identifier: GPL-2.0-or-later
/* Listing and closing the sockets of one network namespace, through sock_diag. */
#pragma once

#include "base/address.h"
#include "base/cause.h"

typedef struct Diag Diag;

/* What the kernel needs to find a socket again. */
typedef struct {
    uint64_t cookie; /* never reused until the machine boots again */
    Address peer, local;
    uint32_t interface;
    uint8_t family;
    uint8_t protocol;
} SocketId;

typedef struct {
    SocketId id;
    uint32_t inode; /* This is how /proc/PID/fd names it. */

    /* Of kTLS. Each is NULL unless the kernel has keys; kdtls tells sock_diag nothing. */
    const char *protocol;
    const char *cipher;
    const char *send, *receive; /* "software" or "device" */

    /* Of TCP. All but the last are known only in a listing with TLS. */
    uint64_t bytes_sent; /* The peer has acknowledged this much. */
    uint64_t bytes_received;
    uint64_t bytes_read;   /* What its owner has taken from the receive queue. */
    uint32_t bytes_unread; /* What still waits there. */
} DiagSocket;

/* What kTLS has counted in a namespace, for all programs together. */
typedef struct {
    uint64_t key_updates; /* KeyUpdates received, on a kernel that knows them. */
    uint64_t bad_records; /* Records that did not decrypt, on a kernel that does not. */
} TlsCounts;

typedef void (*DiagVisitor)(void *data, const DiagSocket *found);

/* For the network namespace of the calling thread, which it keeps alive. */
MUST_CHECK Diag *diag_open(GError **error);

/*
 * Takes two NETLINK_SOCK_DIAG sockets of one namespace. One is for listings, so that the answers to
 * commands need not wait behind one.
 */
Diag *diag_new(int listing_fd, int command_fd);
void diag_free(Diag *diag);

/* The namespace's SO_NETNS_COOKIE. */
uint64_t diag_netns(const Diag *diag);

/* False if the kernel does not say. */
MUST_CHECK bool diag_read_counts(const Diag *diag, TlsCounts *counts);

/* Begins to list the connected sockets of a @family and @protocol. @with_tls costs more. */
MUST_CHECK bool diag_list_start(Diag *diag, uint8_t family, uint8_t protocol, bool with_tls,
                                GError **error);

/*
 * Visits the next few, and sets @done after the last. The kernel resumes by position, so a socket
 * can be left out when its neighbours close meanwhile.
 */
MUST_CHECK bool diag_list_next(Diag *diag, DiagVisitor visit, void *data, bool *done,
                               GError **error);

/* Resets a connection. CAUSE_PEER_CLOSED if it is gone, CAUSE_UNSUPPORTED if the kernel cannot. */
MUST_CHECK bool diag_destroy(Diag *diag, const SocketId *id, GError **error);

/* Each fails with the name of the kernel option that is missing. */
MUST_CHECK bool diag_probe_list(Diag *diag, GError **error);
MUST_CHECK bool diag_probe_destroy(Diag *diag, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Diag, diag_free)
