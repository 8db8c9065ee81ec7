// SPDX-License-Identifier: GPL-2.0-or-later
/* Choosing sessions on the command line, alike for listing and for closing them. */
#pragma once

#include "ctl/command.h"

extern const GOptionEntry selection_options[];

/* Whether the command line narrows the choice at all. */
bool selection_is_given(const Invocation *invocation);

typedef struct {
    GPtrArray *sessions; /* of GVariant, by id */
    char *incomplete;    /* why the daemon could not list all, or NULL */
} Selection;

/* Asks the daemon for its sessions, and keeps the chosen ones. Returns an exit status. */
int selection_fetch(Selection *selection, const Invocation *invocation, GError **error);
void selection_clear(Selection *selection);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Selection, selection_clear)
