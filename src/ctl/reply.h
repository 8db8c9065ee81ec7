// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads the daemon's replies, which are dictionaries. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * These read a member of a dictionary. One that is absent or null reads as NULL, 0, false or empty.
 */
const char *reply_text(GVariant *dict, const char *name);
int64_t reply_number(GVariant *dict, const char *name);
bool reply_flag(GVariant *dict, const char *name);
GVariant *reply_dict(GVariant *dict, const char *name);

/* Returns an array that owns the dictionaries of a list. */
GPtrArray *reply_list(GVariant *dict, const char *name);

/* Returns an address and its port, as "[fd00::1]:2049". The caller frees it. */
char *reply_endpoint(GVariant *dict, const char *host, const char *port);

/* Prints the member "problems", a line each. */
void reply_print_problems(GVariant *dict);
