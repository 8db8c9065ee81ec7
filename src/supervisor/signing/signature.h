// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The signers deliver their answers to a SignatureSink. Each call that they are given gets one
 * answer, perhaps at once.
 */
#pragma once

#include "base/secret.h"

typedef struct {
    /* It gets @signature or, if that is NULL, @error. The request may have ended meanwhile. */
    void (*deliver)(void *owner, uint64_t request, const Secret *signature, const GError *error);
    void *owner;
} SignatureSink;
