// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * tlshdctl reload --dry-run loads the files and has the live connections judged as a reload does,
 * but with children of its own, and only reports the outcome.
 */
#pragma once

#include "supervisor/control/server.h"
#include "supervisor/state.h"

/* Answers @client, now or later. */
void dry_run_begin(Supervisor *supervisor, ControlClient *client);
