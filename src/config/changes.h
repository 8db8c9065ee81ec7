// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A file that is being written is cut short for a moment, and its first half parses well. These
 * functions look for signs of that, before a reload that nobody asked for.
 */
#pragma once

#include "config/config.h"

/* Fails if @now lacks something of @was that kept peers out, or ends in the middle of it. */
MUST_CHECK bool changes_look_finished(const Config *was, const Config *now, GError **error);

/* Returns whether the two differ in more than comments and blank lines. */
bool changes_exist(const Config *was, const Config *now);
