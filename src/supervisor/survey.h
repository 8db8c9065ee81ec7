// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Holds the registry against the kernel's own list of sockets, in every namespace that it has been
 * given, and drops the connections that have closed. A survey reads one batch per turn of the loop,
 * so that handshakes go on however many sockets the host has.
 */
#pragma once

#include "base/loop.h"
#include "supervisor/registry.h"

typedef struct Survey Survey;

/* A live kernel TLS connection. */
typedef struct {
    const DiagSocket *socket;
    uint64_t netns;
    const char *netns_name; /* NULL for the daemon's own */
    Connection *connection; /* NULL if we did not make it */
} Sighting;

typedef struct {
    void (*on_sighting)(void *owner, const Sighting *sighting); /* may be NULL */
    void (*on_done)(void *owner, const GError *error); /* with an error, some were left out */
} SurveyHandlers;

MUST_CHECK Survey *survey_new(sd_event *loop, Registry *registry, GError **error);
void survey_free(Survey *survey);

/* Takes @diag. Connections in a namespace that is not here are forgotten after some minutes. */
void survey_add_namespace(Survey *survey, Diag *diag, const char *name);
void survey_remove_namespace(Survey *survey, uint64_t netns);

/* Has a survey begin after this call. The handlers run from the loop. */
void survey_request(Survey *survey, const SurveyHandlers *handlers, void *owner);
void survey_cancel(Survey *survey, void *owner);

/* Once a second: begins one if the registry has grown, or the last was long ago. */
void survey_tend(Survey *survey);

/* Closes a socket that a survey has seen. Fails as diag_destroy() does. */
MUST_CHECK bool survey_close(Survey *survey, uint64_t netns, const SocketId *id, GError **error);
