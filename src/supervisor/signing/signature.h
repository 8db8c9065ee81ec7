// SPDX-License-Identifier: GPL-2.0-or-later
/* Where the signers deliver. Each call that they are given gets one answer, perhaps at once. */
#pragma once

#include "base/secret.h"

typedef struct {
    /* With @signature, or else with @error. The request may have ended meanwhile. */
    void (*deliver)(void *owner, uint64_t request, const Secret *signature, const GError *error);
    void *owner;
} SignatureSink;
