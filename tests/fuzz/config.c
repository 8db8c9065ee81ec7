// SPDX-License-Identifier: GPL-2.0-or-later
/* The configuration file with its peer sections and rules, and its trip to a worker. */
#include "config/config.h"
#include "base/problems.h"
#include "config/parse.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GPtrArray) problems = problems_new();
    g_autoptr(Config) config =
        config_parse(&(ConfigFile){ "fuzz.conf", (const char *)data, size }, 1, problems);
    g_autoptr(GVariant) exported = NULL;
    g_autoptr(Config) imported = NULL;

    g_assert(!config == (problems_count(problems, SEVERITY_ERROR) > 0));
    if (!config)
        return 0;
    exported = g_variant_ref_sink(config_export(config));
    imported = config_import(exported);
    g_assert(imported->profiles->len == config->profiles->len);
    return 0;
}
