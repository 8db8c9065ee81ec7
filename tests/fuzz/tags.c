// SPDX-License-Identifier: GPL-2.0-or-later
/* A tag file, and its filters at work. */
#include "policy/tags.h"
#include "base/problems.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const Facts facts = {
        .has_certificate = true,
        .fields = { [FIELD_SUBJECT] = "CN=a,O=b", [FIELD_SERIAL] = "00ab" },
    };
    g_autoptr(GPtrArray) problems = problems_new();
    GVariant *file = g_variant_new("(^ay@ay)", "fuzz.yaml",
                                   g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, data, size, 1));
    g_autoptr(Tags) tags = tags_new(g_variant_new_array(NULL, &file, 1), problems);
    g_auto(GStrv) names = tags_match(tags, &facts);

    for (char **name = names; *name; name++)
        g_assert(name_is_tag(*name) && tags_contain(tags, *name));
    return 0;
}
