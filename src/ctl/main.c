// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds tlshdctl's command, reads its options, and reports its failure. */
#include "creds/libcrypto.h"
#include "ctl/command.h"
#include "ctl/output.h"

#include <errno.h>
#include <locale.h>
#include <stdio.h>

static const Command *const commands[] = {
    &command_status,
    &command_sessions,
    &command_reload,
    &command_kill,
    &command_reconnect,
    &command_metrics,
    &command_config,
    &command_load_psks,
    &command_verify,
    &command_probe,
    &command_connect,
    &command_listen,
    NULL,
};

typedef struct {
    gboolean json;
    gboolean version;
    char *runtime_dir;
} Common;

static const Command *find_command(const char *name)
{
    for (const Command *const *command = commands; *command; command++) {
        if (g_str_equal((*command)->name, name))
            return *command;
    }
    return NULL;
}

static char *list_commands(void)
{
    GString *text = g_string_new("Commands:");

    for (const Command *const *command = commands; *command; command++)
        g_string_append_printf(text, "\n  %-10s %s", (*command)->name, (*command)->summary);
    return g_string_free(text, false);
}

/* Without a @command, reads only as far as the command's name. */
static bool read_options(const Command *command, Common *common, char ***argv, GError **error)
{
    const GOptionEntry entries[] = {
        { "json", 'j', 0, G_OPTION_ARG_NONE, &common->json, "Print JSON", NULL },
        { "runtime-dir", 0, 0, G_OPTION_ARG_FILENAME, (void *)&common->runtime_dir,
          "Talk to the daemon that uses DIR, not /run/tlshd", "DIR" },
        { "version", 0, 0, G_OPTION_ARG_NONE, &common->version, "Print the version and exit",
          NULL },
        { 0 },
    };
    g_autofree char *synopsis =
        command ? g_strjoin(" ", command->name, command->synopsis, NULL) : g_strdup("COMMAND");
    g_autofree char *summary = command ? g_strdup(command->summary) : list_commands();
    g_autoptr(GOptionContext) context = g_option_context_new(synopsis);

    g_option_context_set_summary(context, summary);
    g_option_context_set_description(context, "See tlshdctl(8).");
    g_option_context_set_strict_posix(context, !command);
    if (command && command->shared_options)
        g_option_context_add_main_entries(context, command->shared_options, NULL);
    if (command && command->options)
        g_option_context_add_main_entries(context, command->options, NULL);
    g_option_context_add_main_entries(context, entries, NULL);
    return g_option_context_parse_strv(context, argv, error);
}

/* @words are the program, the command, and the command's arguments. */
static int run(const Command *command, const Common *common, char **words, GError **error)
{
    char **arguments = words + 2 + (g_strcmp0(words[2], "--") == 0);
    Invocation invocation = { common->json, (int)g_strv_length(arguments), arguments };

    if (invocation.n_arguments < command->min_arguments)
        return fail_usage(error, "%s needs %s", command->name, command->synopsis);
    if (invocation.n_arguments > command->max_arguments)
        return fail_usage(error, "Unexpected argument %s", arguments[command->max_arguments]);
    if (common->runtime_dir)
        g_setenv("RUNTIME_DIRECTORY", common->runtime_dir, true);
    return command->run(&invocation, error);
}

static int dispatch(Common *common, char ***words, GError **error)
{
    const Command *command;

    if (!read_options(NULL, common, words, error))
        return EXIT_USAGE;
    command = (*words)[1] ? find_command((*words)[1]) : NULL;
    if (command && !read_options(command, common, words, error))
        return EXIT_USAGE;
    if (common->version) {
        output_line("tlshdctl %s", TLSHD_VERSION);
        return EXIT_SUCCESS;
    }
    if (command)
        return run(command, common, *words, error);
    if ((*words)[1])
        return fail_usage(error, "Unknown command %s", (*words)[1]);
    return fail_usage(error, "Name a command, such as status");
}

int main(int argc, char **argv)
{
    g_auto(GStrv) words = g_strdupv(argv);
    g_autoptr(GError) error = NULL;
    Common common = { 0 };
    int status;

    g_set_prgname("tlshdctl");
    libcrypto_start(true);
    setlocale(LC_CTYPE, "");
    status = dispatch(&common, &words, &error);
    if (!error && (fflush(stdout) != 0 || ferror(stdout)))
        cause_set_errno(&error, errno, "Cannot write the output");
    if (error)
        output_error(error, common.json);
    g_free(common.runtime_dir);
    return error && status == EXIT_SUCCESS ? EXIT_FAILURE : status;
}
