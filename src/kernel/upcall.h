// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Speaks to the kernel through the generic netlink family "handshake". The kernel announces a
 * request with READY, hands it over in the reply to ACCEPT, and takes the result with DONE.
 */
#pragma once

#include "base/handshake.h"

#define UPCALL_MAX_PSKS 5

typedef struct {
    int fd; /* This is the consumer's socket. The receiver must send DONE for it, and close it. */
    bool understood; /* The role and the mode are ones that we know. */
    Role role;
    Mode mode;
    uint32_t timeout_ms; /* This is 0 if the consumer keeps its timer to itself. */
    char peer_name[PEER_NAME_SIZE];
    int32_t psks[UPCALL_MAX_PSKS]; /* These and the fields below are key serials, or 0 for none. */
    unsigned n_psks;
    int32_t certificate;
    int32_t private_key;
    int32_t keyring; /* Linux 6.12 never sends this. */
} UpcallRequest;

/* An Upcall is a connection for commands, to the network namespace in which it was opened. */
typedef struct Upcall Upcall;

MUST_CHECK Upcall *upcall_open(GError **error);
void upcall_free(Upcall *upcall);

/* Sets libnl's debug level. */
void upcall_set_debug(unsigned level);

/*
 * Returns a socket that becomes readable when requests wait, or -1. While anyone holds it open, the
 * kernel queues requests rather than failing them with ESRCH.
 */
MUST_CHECK int upcall_subscribe(Upcall *upcall, GError **error);

/* Empties that socket. Notifications say nothing that upcall_accept() does not. */
void upcall_drain(int subscription);

/* These return 0 or a negative errno; -EAGAIN if no request waits. */
MUST_CHECK int upcall_accept(Upcall *upcall, UpcallRequest *request);
MUST_CHECK int upcall_done(Upcall *upcall, int fd, int status, int32_t peer_id);

/* Reads the @size bytes of a reply to ACCEPT, which may be an error. */
MUST_CHECK int upcall_parse_reply(void *reply, size_t size, UpcallRequest *request);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Upcall, upcall_free)
