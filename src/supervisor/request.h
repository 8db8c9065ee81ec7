// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * One request from the kernel, from ACCEPT to DONE. Every way out leads through one function, which
 * logs one line and sends one DONE.
 */
#pragma once

#include "creds/snapshot.h"
#include "kernel/upcall.h"
#include "supervisor/admission.h"
#include "supervisor/pool.h"

struct Request {
    Supervisor *supervisor;
    uint64_t id; /* never reused */
    int fd;
    Terms terms;
    uint64_t accepted_us;
    Snapshot *snapshot;
    uint64_t generation; /* the store's, when that was current */
    sd_event_source *timer;
    Ticket ticket;
    bool concluded; /* only DONE is left to do */
    int status;

    Worker *worker; /* NULL unless one holds it */
    GList worker_link;
    unsigned signatures;
    uint64_t awaited_call; /* for a signature that its worker is blocked on, or 0 */
    unsigned psk_lookups;

    int32_t keyring;        /* that the consumer named, or 0 */
    Material *own_identity; /* from key serials */
    int32_t psk;            /* the serial of the PSK last given out */
    char *psk_identity;
};

/* Takes over the socket in @upcall. */
void request_start(Supervisor *supervisor, const UpcallRequest *upcall, const char *netns);

/* Concludes @request as its worker says. False, and nothing is done, if that cannot be true. */
MUST_CHECK bool request_take_verdict(Request *request, const Message *verdict);

/* Concludes @request with a failure of the supervisor's own finding. */
G_GNUC_PRINTF(3, 4) void request_failf(Request *request, Cause cause, const char *format, ...);

/* Answers every request now, so that consumers try again. */
void request_stop_all(Supervisor *supervisor);
