// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The daemon keeps its files in a directory under /run. If systemd sets RUNTIME_DIRECTORY, that is
 * used instead.
 */
#pragma once

#include "base/cause.h"

char *runtime_path(const char *name);
MUST_CHECK bool runtime_create(GError **error);
