// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes a Config from the text of its files, or from what another process has sent. */
#pragma once

#include "config/config.h"

typedef struct {
    const char *path;
    const char *text;
    size_t size;
} ConfigFile;

/*
 * Parses the main file and the drop-in files that follow it, and adds to @problems all that is
 * wrong with them. Returns NULL if any of that is an error.
 */
Config *config_parse(const ConfigFile *files, unsigned count, GPtrArray *problems);

/*
 * This does the same, but returns what it could read. That is for finding more faults, never for
 * use.
 */
Config *config_parse_anyway(const ConfigFile *files, unsigned count, GPtrArray *problems);

/* Returns the configuration for a worker, as a floating reference. Private keys are not named. */
GVariant *config_export(const Config *config);
Config *config_import(GVariant *exported);

#define CONFIG_EXPORT_TYPE "(aya(ayuayay))"

/*
 * This does the same for the administrator. The values that name private keys pass through @redact.
 */
GVariant *config_export_redacted(const Config *config, char *(*redact)(const char *value));

/* Returns the whole configuration, for the supervisor and the loader. It may hold a token's PIN. */
void config_pack(const Config *config, Secret **pack);
Config *config_unpack(Unpack *unpack);
