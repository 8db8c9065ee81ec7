// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Serves the control socket. Only root and our own user are heard. Clients are bounded in number,
 * in the size of their request and in time, and none is ever waited for.
 */
#pragma once

#include "base/loop.h"
#include "ipc/control.h"

typedef struct Control Control;
typedef struct ControlClient ControlClient;

/* It must lead to control_client_reply(), now or later. @ids is as for control_request(). */
typedef void (*ControlHandler)(void *owner, ControlClient *client, ControlVerb verb,
                               const GArray *ids);

/* Replaces any socket that is there, so hold its lock first. */
MUST_CHECK Control *control_new(sd_event *loop, ControlHandler handler, void *owner,
                                GError **error);
void control_free(Control *control);

/* Returns text such as "process 812 (uid 0)". */
const char *control_client_name(const ControlClient *client);

/* Returns the descriptor that came with the request, or -1. The client object keeps owning it. */
int control_client_descriptor(const ControlClient *client);

/* @release(@state) is called when @client goes, whether it has been answered or not. */
void control_client_attach(ControlClient *client, void *state, GDestroyNotify release);

/* Answers, once. @client goes later, from the loop. */
void control_client_reply(ControlClient *client, GVariantBuilder *dict);

/* Answers with an error instead. */
void control_client_refuse(ControlClient *client, const char *why);
