// SPDX-License-Identifier: GPL-2.0-or-later
/* Prints the result of tlshd --check, as text or as JSON. The names in the JSON must not change. */
#pragma once

#include "creds/snapshot.h"

typedef struct {
    const Snapshot *snapshot; /* This is NULL if the file could not be read. */
    const GPtrArray *problems;
    const GPtrArray *notes; /* These strings say what was checked, or was not. */
    bool ok;
} Report;

void report_print(const Report *report);
void report_print_json(const Report *report);
