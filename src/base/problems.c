// SPDX-License-Identifier: GPL-2.0-or-later
/* A list of warnings and errors, in the order in which they were found. */
#include "base/problems.h"

static void problem_free(void *data)
{
    Problem *problem = data;

    g_free(problem->text);
    g_free(problem);
}

GPtrArray *problems_new(void)
{
    return g_ptr_array_new_with_free_func(problem_free);
}

void problems_add(GPtrArray *problems, Severity severity, const char *format, ...)
{
    Problem *problem = g_new(Problem, 1);
    va_list args;

    va_start(args, format);
    *problem = (Problem){ severity, g_strdup_vprintf(format, args) };
    va_end(args);
    g_ptr_array_add(problems, problem);
}

unsigned problems_count(const GPtrArray *problems, Severity severity)
{
    unsigned count = 0;

    for (unsigned i = 0; i < problems->len; i++)
        count += ((const Problem *)problems->pdata[i])->severity == severity;
    return count;
}

bool problems_contain(const GPtrArray *problems, const char *text)
{
    for (unsigned i = 0; i < problems->len; i++) {
        if (g_str_equal(((const Problem *)problems->pdata[i])->text, text))
            return true;
    }
    return false;
}
