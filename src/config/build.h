// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns a file's entries into settings. */
#pragma once

#include "config/config.h"

/* Fills @config from its entries, and adds all that is wrong with them to @problems. */
void build_config(Config *config, GPtrArray *problems);
