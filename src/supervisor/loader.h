// SPDX-License-Identifier: GPL-2.0-or-later
/* The current snapshot, kept in step with the files. Each problem in them is logged once. */
#pragma once

#include "creds/snapshot.h"

typedef struct Loader {
    char *path; /* NULL for the default */
    Snapshot *snapshot;
    uint64_t generation; /* changes whenever workers need the snapshot anew */
    int exported_fd;     /* sealed snapshot_export() */
    char *digest;        /* of that */
} Loader;

/* Fails only if the configuration file itself cannot be used. */
MUST_CHECK Loader *loader_new(const char *path, GError **error);
void loader_free(Loader *loader);

/* Reloads if a file has changed: any at all, or one that matters to @terms. */
void loader_refresh(Loader *loader, const Terms *terms);

/* Reloads on request, and logs all problems afresh. False if there is an error among them. */
bool loader_reload(Loader *loader);
