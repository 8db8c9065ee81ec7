// SPDX-License-Identifier: GPL-2.0-or-later
/* Chooses sessions on the command line, in the same way for listing them and for closing them. */
#pragma once

#include "ctl/command.h"

extern const GOptionEntry selection_options[];

/* Returns whether the command line narrows the choice at all. */
bool selection_is_given(const Invocation *invocation);

typedef struct {
    GPtrArray *sessions; /* Each is a GVariant, and they are sorted by id. */
    char *incomplete;    /* This says why the daemon could not list them all, or is NULL. */
} Selection;

/* Asks the daemon for its sessions, and keeps the chosen ones. Returns an exit status. */
int selection_fetch(Selection *selection, const Invocation *invocation, GError **error);
void selection_clear(Selection *selection);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Selection, selection_clear)
