// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Builds a reply to tlshdctl. A reply is an a{sv} that maps straight to JSON, or holds only
 * "error".
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* These add members. Text is escaped, so that none can do harm. NULL or empty text becomes null. */
void dict_text(GVariantBuilder *dict, const char *name, const char *text);
void dict_number(GVariantBuilder *dict, const char *name, int64_t number);
void dict_flag(GVariantBuilder *dict, const char *name, bool flag);
void dict_null(GVariantBuilder *dict, const char *name);

/* Ends @child, a dictionary or a list, and makes it a member. */
void dict_nest(GVariantBuilder *dict, const char *name, GVariantBuilder *child);

/* Ends @dict and appends it to @list. */
void list_append(GVariantBuilder *list, GVariantBuilder *dict);

#define DICT_INIT G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT)
#define LIST_TYPE ((const GVariantType *)"aa{sv}")
#define LIST_INIT G_VARIANT_BUILDER_INIT(LIST_TYPE)
