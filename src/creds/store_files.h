// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads the files and directories that x509.truststore or x509.crl names. */
#pragma once

#include "base/file.h"
#include "creds/bundle.h"

typedef struct {
    BundleKind kind;
    const char *setting; /* Messages start with this key. */
    size_t max_bytes;    /* This bounds all files together. */
    Stamps *stamps;
    GPtrArray *warnings; /* This gets a Problem for each part that is passed over. */

    /* This is given the DER of each object in turn, and the file that it is from. */
    bool (*add)(void *data, GBytes *der, const char *path, GError **error);
    void *data;
} StoreReader;

/* Fails if a file is damaged, or one of @paths holds nothing of the kind. */
MUST_CHECK bool store_files_read(const StoreReader *reader, char *const *paths, GError **error);
