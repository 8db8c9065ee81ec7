// SPDX-License-Identifier: GPL-2.0-or-later
/* Adds members to a reply, and escapes all text. */
#include "ipc/dict.h"

#include "base/text.h"

#include <string.h>

static void add(GVariantBuilder *dict, const char *name, GVariant *value)
{
    g_variant_builder_add_value(
        dict, g_variant_new_dict_entry(g_variant_new_string(name), g_variant_new_variant(value)));
}

void dict_null(GVariantBuilder *dict, const char *name)
{
    add(dict, name, g_variant_new_maybe(G_VARIANT_TYPE_STRING, NULL));
}

void dict_text(GVariantBuilder *dict, const char *name, const char *text)
{
    if (text && *text)
        add(dict, name, g_variant_new_take_string(text_escape(text, strlen(text))));
    else
        dict_null(dict, name);
}

void dict_number(GVariantBuilder *dict, const char *name, int64_t number)
{
    add(dict, name, g_variant_new_int64(number));
}

void dict_flag(GVariantBuilder *dict, const char *name, bool flag)
{
    add(dict, name, g_variant_new_boolean(flag));
}

void dict_nest(GVariantBuilder *dict, const char *name, GVariantBuilder *child)
{
    add(dict, name, g_variant_builder_end(child));
}

void list_append(GVariantBuilder *list, GVariantBuilder *dict)
{
    GVariant *entry = g_variant_builder_end(dict);

    /* As one block it takes a tenth of the memory, and a long list is quick to finish. */
    g_variant_get_data(entry);
    g_variant_builder_add_value(list, entry);
}
