// SPDX-License-Identifier: GPL-2.0-or-later
/* A reload on request, by a signal or by tlshdctl. A changed file alone needs only the loader. */
#pragma once

#include "supervisor/state.h"

/* Reads all files again, replaces the workers and asks the tokens anew. False on any error. */
bool reload_all(Supervisor *supervisor);
