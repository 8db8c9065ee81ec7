// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The control socket. Only root and our own user are heard. Callers are bounded in number, in the
 * size of their request and in time, and none is ever waited for.
 */
#pragma once

#include "base/loop.h"
#include "ipc/control.h"

typedef struct Control Control;
typedef struct Caller Caller;

/* Must lead to caller_reply(), now or later. @ids is as for control_request(). */
typedef void (*ControlHandler)(void *owner, Caller *caller, ControlVerb verb, const GArray *ids);

/* Replaces any socket that is there, so hold its lock first. */
MUST_CHECK Control *control_new(sd_event *loop, ControlHandler handler, void *owner,
                                GError **error);
void control_free(Control *control);

/* "process 812 (uid 0)" */
const char *caller_name(const Caller *caller);

/* The descriptor that came with the request, or -1. It stays the caller's. */
int caller_descriptor(const Caller *caller);

/* @release(@state) is called when @caller goes, whether it has been answered or not. */
void caller_attach(Caller *caller, void *state, GDestroyNotify release);

/* Answers, once. @caller goes later, from the loop. */
void caller_reply(Caller *caller, GVariantBuilder *dict);

/* Answers with an error instead. */
void caller_refuse(Caller *caller, const char *why);
