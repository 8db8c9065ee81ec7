// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What tlshdctl and the daemon say to each other over the control socket: one request and one reply
 * per connection, each a GVariant after its size. This is no interface; tlshdctl's output is.
 *
 * CONTROL_DRY_RUN may come with a candidate for the configuration file, since the daemon's unit
 * hides most places where people keep a draft. That is a sealed descriptor, which holds the file's
 * name, a NUL and the file's text.
 */
#pragma once

#include "base/cause.h"
#include "ipc/dict.h"

#include <stdint.h>
#include <sys/un.h>

#define CONTROL_MAX_IDS 100000
#define CONTROL_MAX_REQUEST (CONTROL_MAX_IDS * sizeof(uint64_t) + 64)

/* The daemon ends a conversation after this long. */
#define CONTROL_TIMEOUT_S 60

typedef uint32_t ControlSize;

typedef enum {
    CONTROL_STATUS,
    CONTROL_SESSIONS,
    CONTROL_RELOAD,
    CONTROL_KILL,
    CONTROL_CONFIG_PATH,
    CONTROL_ENVIRONMENT,
    CONTROL_DRY_RUN,
    CONTROL_SETTINGS,
    N_CONTROL_VERBS
} ControlVerb;

MUST_CHECK bool control_address(struct sockaddr_un *address, GError **error);

/* Returns the bytes that carry @value. It consumes @value if that is floating. */
GBytes *control_frame(GVariant *value);

/*
 * Returns a request, as a floating reference. @ids has the uint64_t ids of the sessions to kill,
 * and is NULL for other verbs.
 */
GVariant *control_request(ControlVerb verb, const GArray *ids);

/* Reads any @size bytes as a request without its size. Returns its ids, or NULL. */
MUST_CHECK GArray *control_parse_request(const void *bytes, size_t size, ControlVerb *verb,
                                         GError **error);
