// SPDX-License-Identifier: GPL-2.0-or-later
/* Each command of tlshdctl has its own file, a line here, and a row in the table in main.c. */
#pragma once

#include "base/cause.h"

#include <stdlib.h>

#define EXIT_USAGE 2

/* This is what is left of the command line once the options are read. */
typedef struct {
    bool json;
    int n_arguments;
    char **arguments;
} Invocation;

typedef struct {
    const char *name;
    const char *synopsis; /* This shows the arguments, as in "HOST [PORT]". It may be NULL. */
    const char *summary;
    int min_arguments, max_arguments;
    /* This may be NULL. All commands also take --json and --runtime-dir. */
    const GOptionEntry *options;
    const GOptionEntry *shared_options; /* These are the same for several commands, or NULL. */

    /* Returns the exit status. If it sets @error, that is printed, and the status is not 0. */
    int (*run)(const Invocation *invocation, GError **error);
} Command;

extern const Command command_status;
extern const Command command_sessions;
extern const Command command_reload;
extern const Command command_kill;
extern const Command command_reconnect;
extern const Command command_metrics;
extern const Command command_config;
extern const Command command_load_psks;
extern const Command command_verify;
extern const Command command_probe;
extern const Command command_connect;
extern const Command command_listen;

/* Sets @error, and is EXIT_USAGE, for "return fail_usage(...)". */
#define fail_usage(error, ...)                                                                     \
    (g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, __VA_ARGS__), EXIT_USAGE)
