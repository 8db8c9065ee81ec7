// SPDX-License-Identifier: GPL-2.0-or-later
/* This is the client's end of the control socket, for tlshdctl and tlshd --check. */
#pragma once

#include "ipc/control.h"

#include <sys/types.h>

/*
 * Sends @request, which is floating, and the descriptor @attached unless that is -1. Returns the
 * reply, and sets @uid to the daemon's user.
 */
MUST_CHECK GVariant *ask_daemon(GVariant *request, int attached, int patience_s, uid_t *uid,
                                GError **error);

/*
 * The daemon's unit decides which file it reads and what its environment is, and a shell shows
 * neither. Either can name code to load, so these believe only a daemon of root or of our own user.
 */

/*
 * Returns the absolute path after the running daemon's -c. It is NULL if there is none, or no
 * daemon. Sets *@note to a line for the user if there is anything to say. The caller frees both.
 */
char *ask_config_path(char **note);

/* Returns the running daemon's environment, or NULL. It may hold a token's PIN. */
char **ask_environment(void);

/* The daemon's answers to those two. @config_path may be NULL. */
void answer_config_path(GVariantBuilder *reply, const char *config_path);
void answer_environment(GVariantBuilder *reply);
