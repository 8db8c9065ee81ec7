// SPDX-License-Identifier: GPL-2.0-or-later
/* Downloads one CRL, and installs it if it is good. It blocks. */
#pragma once

#include "creds/snapshot.h"

#define CRL_DOWNLOAD_TIMEOUT_S 600

/* This is what is known of the installed list. It is all zero at first. */
typedef struct {
    /* This is the server's date for it, if that can tell it from the next; or 0. */
    int64_t modified;
    int64_t next_update; /* This is INT64_MAX if it has none. */
} CrlState;

/* Brings the file at @path, which is that of a CrlDownload of @snapshot, and @state up to date. */
MUST_CHECK bool crl_download(const Snapshot *snapshot, const char *path, CrlState *state,
                             GError **error);
