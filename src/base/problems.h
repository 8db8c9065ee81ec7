// SPDX-License-Identifier: GPL-2.0-or-later
/* What is wrong with a configuration. Loaders list all that they find, not only the first. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum {
    SEVERITY_WARNING,
    SEVERITY_ERROR
} Severity;

typedef struct {
    Severity severity;
    char *text;
} Problem;

/* An array of Problem, which it owns. */
GPtrArray *problems_new(void);

G_GNUC_PRINTF(3, 4)
void problems_add(GPtrArray *problems, Severity severity, const char *format, ...);

unsigned problems_count(const GPtrArray *problems, Severity severity);
bool problems_contain(const GPtrArray *problems, const char *text);
