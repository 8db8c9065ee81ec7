// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A Request is one handshake request from the kernel, from ACCEPT to DONE. Every way out leads
 * through one function, which logs one line and sends one DONE.
 */
#pragma once

#include "supervisor/fetching/lookups.h"
#include "supervisor/loading/loader.h"
#include "supervisor/requests/admission.h"
#include "supervisor/requests/pool.h"
#include "supervisor/requests/request_keys.h"
#include "supervisor/state.h"

typedef struct {
    Supervisor *supervisor;
    uint64_t id; /* No other request ever has this number. */
    int fd;
    HandshakeParams params;
    uint64_t accepted_us;
    UpcallRequest upcall;
    LoaderWait fresh;   /* This waits for the files that the request needs. */
    Snapshot *snapshot; /* This is NULL until then. */
    /* This is the loader's generation at the time when that snapshot was current. */
    uint64_t generation;
    sd_event_source *timer;
    AdmissionEntry admission;
    RequestKeys keys;
    Assignment assignment;
    /* These count the signatures and the PSKs that its worker has asked for. */
    unsigned signatures, psk_lookups;
    LookupWait lookup;
    bool has_looked_up[N_LOOKUP_KINDS];
    bool has_tlsa;  /* Its worker has been given TLSA records. */
    bool concluded; /* Only DONE is left to do. */
    int status;
} Request;

/* Takes over the socket in @upcall. */
void request_start(Supervisor *supervisor, const UpcallRequest *upcall, const char *netns);

/* Returns NULL once it has had its DONE. */
Request *request_find(const Supervisor *supervisor, uint64_t id);

/* Returns NULL unless @request may sign as that identity. Any numbers may be given. */
Credential *request_signing_identity(const Request *request, uint32_t profile_index, uint32_t kind);

/*
 * Concludes @request as its worker says. Returns false, and does nothing, if what the worker says
 * cannot be true.
 */
MUST_CHECK bool request_take_result(Request *request, const Message *result);

/* Concludes @request with a failure of the supervisor's own finding. */
void request_fail(Request *request, Cause cause, const char *why);

/* Answers every request now, so that consumers try again. */
void request_stop_all(Supervisor *supervisor);
