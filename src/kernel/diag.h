// SPDX-License-Identifier: GPL-2.0-or-later
/* Lists and closes the sockets of one network namespace, through sock_diag. */
#pragma once

#include "base/address.h"
#include "base/cause.h"

typedef struct Diag Diag;

/* The kernel needs these to find a socket again. */
typedef struct {
    uint64_t cookie; /* This number is not used again until the machine reboots. */
    Address peer, local;
    uint32_t interface;
    uint8_t family;
    uint8_t protocol;
} SocketId;

typedef struct {
    SocketId id;
    uint32_t inode; /* This is how /proc/PID/fd names it. */

    /*
     * These describe kTLS. Each is NULL unless the kernel has keys. kdtls tells sock_diag nothing.
     */
    const char *protocol;
    const char *cipher;
    const char *send, *receive; /* Each is "software" or "device". */

    /* These are TCP's counts. All but the last are known only in a listing with TLS. */
    uint64_t bytes_sent; /* The peer has acknowledged this much. */
    uint64_t bytes_received;
    uint64_t bytes_read;   /* Its owner has taken this many from the receive queue. */
    uint32_t bytes_unread; /* This many still wait there. */
} DiagSocket;

/* kTLS has counted these in a namespace, for all programs together. */
typedef struct {
    uint64_t key_updates; /* This counts the KeyUpdates received, on a kernel that knows them. */
    /* This counts the records that did not decrypt, which is how other kernels show a KeyUpdate. */
    uint64_t bad_records;
} TlsCounts;

typedef void (*DiagVisitor)(void *data, const DiagSocket *found);

/*
 * Opens sock_diag in the network namespace of the calling thread, and keeps that namespace alive.
 */
MUST_CHECK Diag *diag_open(GError **error);

/*
 * Takes two NETLINK_SOCK_DIAG sockets of one namespace. One is for listings, so that the answers to
 * commands need not wait behind one.
 */
Diag *diag_new(int listing_fd, int command_fd);
void diag_free(Diag *diag);

/* Returns the namespace's SO_NETNS_COOKIE. */
uint64_t diag_netns(const Diag *diag);

/* Returns false if the kernel does not say. */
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

/*
 * Resets a connection. It fails with CAUSE_PEER_CLOSED if that is gone, and with CAUSE_UNSUPPORTED
 * if the kernel cannot do it.
 */
MUST_CHECK bool diag_destroy(Diag *diag, const SocketId *id, GError **error);

/* Each fails with the name of the kernel option that is missing. */
MUST_CHECK bool diag_probe_list(Diag *diag, GError **error);
MUST_CHECK bool diag_probe_destroy(Diag *diag, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Diag, diag_free)
