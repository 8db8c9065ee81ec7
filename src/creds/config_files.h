// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds and reads the main configuration file and the drop-in files that follow it. */
#pragma once

#include "config/parse.h"
#include "creds/snapshot.h"

/*
 * Reads @path, or the default file if that is NULL, and its drop-in files. If @candidate is not
 * NULL, it stands in for the main file. The files are recorded in the stamps of @snapshot, and what
 * is wrong in its problems. After an error this returns NULL, unless @reason is LOAD_CHECK.
 */
Config *config_files_read(Snapshot *snapshot, const char *path, const ConfigFile *candidate,
                          LoadReason reason);
