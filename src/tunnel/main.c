// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads the command line of kdtls-tunnel, and runs the command. */
#include "ctl/command.h"
#include "ctl/output.h"
#include "tunnel/show.h"
#include "tunnel/up.h"

#include <errno.h>
#include <locale.h>
#include <stdio.h>

typedef struct {
    TunnelSettings *settings;
    bool has_settings; /* Some were given as flags, so the tunnel's own file is not read. */
    char *file;
    gboolean no_wait, check, json, version;
} Options;

static gboolean read_setting(const char *flag, const char *value, void *data, GError **error)
{
    Options *options = data;

    options->has_settings = true;
    if (g_utf8_validate(value, -1, NULL)
            ? settings_set(options->settings, flag + strlen("--"), value, error)
            : config_error(error, "it is not UTF-8 text"))
        return true;
    g_prefix_error(error, "%s: ", flag);
    return false;
}

static bool read_options(Options *options, char ***words, GError **error)
{
    const GOptionFlags raw = G_OPTION_FLAG_FILENAME; /* The locale must not change a subject. */
    void *setting = (void *)read_setting;
    const GOptionEntry entries[] = {
        { "address", 0, raw, G_OPTION_ARG_CALLBACK, setting, "Give the device this address",
          "ADDRESS/LENGTH" },
        { "listen", 0, raw, G_OPTION_ARG_CALLBACK, setting, "Listen on this UDP port, not on 4433",
          "PORT" },
        { "accept", 0, raw, G_OPTION_ARG_CALLBACK, setting,
          "Add a peer that connects to us, by its certificate's subject", "SUBJECT" },
        { "connect", 0, raw, G_OPTION_ARG_CALLBACK, setting, "Add a peer that we connect to",
          "HOST[:PORT]" },
        { "allow", 0, raw, G_OPTION_ARG_CALLBACK, setting,
          "Give the last peer these inner addresses", "PREFIX" },
        { "name", 0, raw, G_OPTION_ARG_CALLBACK, setting,
          "Expect this name in the last peer's certificate, not HOST", "NAME" },
        { "mtu", 0, raw, G_OPTION_ARG_CALLBACK, setting, "Set the device's MTU", "BYTES" },
        { "mark", 0, raw, G_OPTION_ARG_CALLBACK, setting, "Put this mark on the outer packets",
          "MARK" },
        { "routes", 0, raw, G_OPTION_ARG_CALLBACK, setting,
          "Whether to route the allowed addresses to the device", "yes|no" },
        { "probe", 0, raw, G_OPTION_ARG_CALLBACK, setting,
          "Probe a peer that is silent for this long", "TIME" },
        { "renew", 0, raw, G_OPTION_ARG_CALLBACK, setting, "Replace a session that is this old",
          "TIME" },
        { "renew-packets", 0, raw, G_OPTION_ARG_CALLBACK, setting,
          "Replace a session after this many packets", "COUNT" },
        { "file", 0, 0, G_OPTION_ARG_FILENAME, (void *)&options->file,
          "Read the settings from FILE, not /etc/kdtls/DEVICE.conf", "FILE" },
        { "check", 0, 0, G_OPTION_ARG_NONE, &options->check, "Only check the settings", NULL },
        { "no-wait", 0, 0, G_OPTION_ARG_NONE, &options->no_wait, "Do not wait for sessions", NULL },
        { "json", 'j', 0, G_OPTION_ARG_NONE, &options->json, "Print JSON", NULL },
        { "version", 0, 0, G_OPTION_ARG_NONE, &options->version, "Print the version and exit",
          NULL },
        { 0 },
    };
    g_autoptr(GOptionContext) context =
        g_option_context_new("up DEVICE | down DEVICE | show [DEVICE]");
    GOptionGroup *group = g_option_group_new("", "", "", options, NULL);

    g_option_group_add_entries(group, entries);
    g_option_context_set_main_group(context, group);
    g_option_context_set_summary(context, "Sets up IP tunnels that the kernel encrypts with DTLS.");
    g_option_context_set_description(context, "See kdtls-tunnel(8).");
    return g_option_context_parse_strv(context, words, error);
}

static void print_settings(const TunnelSettings *settings)
{
    if (settings->listen_port)
        output_line("listen %u", settings->listen_port);
    for (unsigned i = 0; i < settings->peers->len; i++) {
        const PeerSettings *peer = settings->peers->pdata[i];

        if (peer->host)
            output_line("connect %s, port %u, name %s", peer->host, peer->port, peer->name);
        else
            output_line("accept %s", peer->name);
        for (unsigned j = 0; j < peer->prefixes->len; j++) {
            g_autofree char *text =
                prefix_text(&g_array_index(peer->prefixes, struct kdtls_prefix, j));

            output_line("  allow %s", text);
        }
    }
}

static bool bring_up(const char *name, const Options *options, GError **error)
{
    g_autofree char *own_file = g_strdup_printf(SYSCONFDIR "/kdtls/%s.conf", name);

    if (!options->has_settings &&
        !settings_read_file(options->settings, options->file ? options->file : own_file, error))
        return false;
    if (!settings_finish(options->settings, error))
        return false;
    if (options->check) {
        print_settings(options->settings);
        return true;
    }
    return tunnel_up(name, options->settings, !options->no_wait, error) &&
           (!options->json || show_tunnels(name, true, error));
}

/* @words are the program, the command and its device. Returns the exit status. */
static int run(const Options *options, char **words, GError **error)
{
    const char *command = words[1] ? words[1] : "show";
    const char *name = words[1] ? words[2] : NULL;
    bool is_up = g_str_equal(command, "up"), is_show = g_str_equal(command, "show");
    bool ok;

    if (!is_up && !is_show && !g_str_equal(command, "down"))
        return fail_usage(error, "Unknown command %s", command);
    if (name && words[3])
        return fail_usage(error, "Unexpected argument %s", words[3]);
    if (!name && !is_show)
        return fail_usage(error, "%s needs the name of a device", command);
    if (name && !g_regex_match_simple("^[A-Za-z0-9][\\w.-]{0,14}\\z", name, G_REGEX_RAW, 0))
        return fail_usage(
            error, "A device's name has at most 15 letters, digits, dots, hyphens and underscores");
    if (!is_up && (options->has_settings || options->file || options->check))
        return fail_usage(error, "Settings are only for the command up");
    if (options->has_settings && options->file)
        return fail_usage(error, "Give the settings either as flags or in a file");

    if (is_up)
        ok = bring_up(name, options, error);
    else if (is_show)
        ok = show_tunnels(name, options->json, error);
    else
        ok = tunnel_down(name, error);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    g_autoptr(TunnelSettings) settings = settings_new();
    g_auto(GStrv) words = g_strdupv(argv);
    Options options = { .settings = settings };
    g_autoptr(GError) error = NULL;
    int status = EXIT_SUCCESS;

    g_set_prgname("kdtls-tunnel");
    setlocale(LC_CTYPE, "");
    if (!read_options(&options, &words, &error))
        status = EXIT_USAGE;
    else if (options.version)
        output_line("kdtls-tunnel %s", TLSHD_VERSION);
    else
        status = run(&options, words, &error);
    if (!error && (fflush(stdout) != 0 || ferror(stdout))) {
        cause_set_errno(&error, errno, "Cannot write the output");
        status = EXIT_FAILURE;
    }
    if (error)
        output_error(error, options.json);
    g_free(options.file);
    return status;
}
