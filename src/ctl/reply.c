// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/reply.h"

#include "ctl/output.h"
#include "ipc/control.h"

#include <inttypes.h>
#include <string.h>

const char *reply_text(GVariant *dict, const char *name)
{
    const char *text;

    return g_variant_lookup(dict, name, "&s", &text) ? text : NULL;
}

int64_t reply_number(GVariant *dict, const char *name)
{
    gint64 number;

    return g_variant_lookup(dict, name, "x", &number) ? number : 0;
}

bool reply_flag(GVariant *dict, const char *name)
{
    gboolean flag;

    return g_variant_lookup(dict, name, "b", &flag) && flag;
}

GVariant *reply_dict(GVariant *dict, const char *name)
{
    GVariant *member = g_variant_lookup_value(dict, name, G_VARIANT_TYPE_VARDICT);

    return member ? member : g_variant_ref_sink(g_variant_new("a{sv}", NULL));
}

GPtrArray *reply_list(GVariant *dict, const char *name)
{
    g_autoptr(GVariant) list = g_variant_lookup_value(dict, name, LIST_TYPE);
    GPtrArray *entries = g_ptr_array_new_with_free_func((GDestroyNotify)g_variant_unref);

    for (size_t i = 0; list && i < g_variant_n_children(list); i++)
        g_ptr_array_add(entries, g_variant_get_child_value(list, i));
    return entries;
}

char *reply_endpoint(GVariant *dict, const char *host, const char *port)
{
    const char *address = reply_text(dict, host);
    bool is_ipv6 = address && strchr(address, ':');

    return g_strdup_printf("%s%s%s:%" PRId64, is_ipv6 ? "[" : "", address, is_ipv6 ? "]" : "",
                           reply_number(dict, port));
}

void reply_print_problems(GVariant *dict)
{
    g_autoptr(GPtrArray) problems = reply_list(dict, "problems");

    for (unsigned i = 0; i < problems->len; i++) {
        GVariant *problem = problems->pdata[i];
        const char *name = reply_text(problem, "name");

        /* An older daemon, which runs until an upgrade has restarted it, sends no names. */
        output_line("%s: %s%s%s%s", reply_text(problem, "severity"), reply_text(problem, "text"),
                    name ? " [" : "", name ? name : "", name ? "]" : "");
        if (name && (i + 1 == problems->len ||
                     g_strcmp0(name, reply_text(problems->pdata[i + 1], "name")) != 0))
            output_line("    %s", reply_text(problem, "remedy"));
    }
}
