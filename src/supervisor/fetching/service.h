// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * This is our connection to tlshd-fetch, which has the network access that we lack. The connection
 * exists only while the configuration needs it. The service is given each snapshot as a worker is,
 * and works out by itself which CRLs to download and which responder to ask.
 */
#pragma once

#include "ipc/message.h"
#include "supervisor/loading/loader.h"

typedef struct FetchService FetchService;

typedef struct {
    bool (*on_answer)(void *owner,
                      const Message *answer); /* It returns false for a malformed one. */
    void (*on_connected)(void *owner);
    void (*on_lost)(void *owner, const char *why); /* No lookup so far will be answered. */
} FetchServiceHandlers;

FetchService *fetch_service_new(sd_event *loop, const Loader *loader,
                                const FetchServiceHandlers *handlers, void *owner);
void fetch_service_free(FetchService *service);

/* Connects or disconnects as the configuration says, and passes on a new snapshot. */
void fetch_service_update(FetchService *service);

/* Has all CRLs downloaded now. */
void fetch_service_refresh(FetchService *service);

/* Sends a MESSAGE_LOOKUP. It fails if the service cannot be reached. */
MUST_CHECK bool fetch_service_send(FetchService *service, const Message *lookup, GError **error);

/* Gives up a service that has stopped answering. The next update connects again. */
void fetch_service_drop(FetchService *service, const char *why);

void fetch_service_add_problems(const FetchService *service, GPtrArray *problems);
