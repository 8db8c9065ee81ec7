// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Parses the PSK identity of NVMe/TCP, such as "NVMe1R01 HOSTNQN SUBNQN DIGEST". After "NVMe" come
 * the version, R for a retained PSK or G for a generated one, and 01 for SHA-256 or 02 for SHA-384.
 * Version 0 has no digest.
 */
#pragma once

#include "base/handshake.h"

/* Each field is set if the text has it in its place, even if the rest is wrong. */
typedef struct {
    bool is_well_formed;
    bool is_generated;
    bool uses_sha384;
    bool has_nqns;
    char host_nqn[PSK_IDENTITY_SIZE];
    char subsystem_nqn[PSK_IDENTITY_SIZE];
} NvmeIdentity;

/* The result is all zero for a PSK identity of another kind. */
NvmeIdentity nvme_identity_parse(const char *text);
