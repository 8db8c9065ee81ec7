// SPDX-License-Identifier: GPL-2.0-or-later
/* The daemon's directory under /run. RUNTIME_DIRECTORY, as systemd sets it, names another. */
#pragma once

#include "base/cause.h"

char *runtime_path(const char *name);
MUST_CHECK bool runtime_create(GError **error);
