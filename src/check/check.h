// SPDX-License-Identifier: GPL-2.0-or-later
/* tlshd --check loads the configuration as the daemon would, and reports all that is wrong. */
#pragma once

#include "creds/snapshot.h"

typedef struct {
    const char *path; /* This is NULL if none was given. */
    bool strict;      /* A warning fails the check too. */
    bool json;
} CheckOptions;

/* Adds what is wrong with the files to @problems. Returns NULL if @path cannot even be read. */
Snapshot *check_files(const char *path, GPtrArray *problems);

/* Checks the files and the kernel, prints the result, and returns the exit status. */
int check_main(const CheckOptions *options);
