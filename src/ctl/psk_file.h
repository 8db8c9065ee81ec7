// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Reads a file of NVMe PSKs, as "nvme tls-key --export" writes it. Each line is an identity and a
 * key.
 */
#pragma once

#include "base/cause.h"
#include "base/secret.h"

/*
 * Adds the keys in @content to @psks, which maps an identity to a Secret and owns both. It fails at
 * the first bad line, and never quotes it.
 */
MUST_CHECK bool psk_file_parse(const char *path, Secret *content, GHashTable *psks, GError **error);
