// SPDX-License-Identifier: GPL-2.0-or-later
/* Shares bytes between processes through a memfd that nobody can change. */
#pragma once

#include "base/cause.h"

/* Returns the descriptor, or -1. */
MUST_CHECK int sealed_create(GBytes *bytes, GError **error);

/* The result does not need @fd to stay open. */
MUST_CHECK GBytes *sealed_map(int fd, GError **error);
