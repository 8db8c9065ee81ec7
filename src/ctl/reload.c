// SPDX-License-Identifier: GPL-2.0-or-later
/* tlshdctl reload has the daemon read its files again, or say what would come of that. */
#include "base/fd.h"
#include "config/config.h"
#include "ctl/command.h"
#include "ctl/daemon.h"
#include "ctl/output.h"
#include "ipc/sealed.h"

#include <inttypes.h>
#include <string.h>

static struct {
    gboolean dry_run;
    char *config;
} given;

static const GOptionEntry options[] = {
    { "dry-run", 0, 0, G_OPTION_ARG_NONE, &given.dry_run,
      "Change nothing, and list the sessions that a reload would close or flag", NULL },
    { "config", 'c', 0, G_OPTION_ARG_FILENAME, (void *)&given.config,
      "With --dry-run, try FILE in place of the daemon's configuration", "FILE" },
    { 0 },
};

static const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

static void print_reload(GVariant *reply)
{
    const char *path = reply_text(reply, "config");
    int64_t closed = reply_number(reply, "closed");

    reply_print_problems(reply);
    if (reply_flag(reply, "config_is_stale"))
        output_line("Not reloaded: the last good configuration stays in use.");
    else
        output_line("Reloaded %s%s.", path, reply_flag(reply, "ok") ? "" : ", with errors");
    if (closed > 0)
        output_line("Closed %" PRId64 " session%s that it refuses.", closed, plural(closed));
}

static void print_affected(GVariant *reply)
{
    g_autoptr(GPtrArray) rows = reply_list(reply, "sessions");
    g_autoptr(Table) table = table_new();

    TABLE_ADD(table, "ID", "ACTION", "PEER", "IDENTITY", "CAUSE", "DETAIL");
    for (unsigned i = 0; i < rows->len; i++) {
        GVariant *row = rows->pdata[i];
        g_autofree char *id = g_strdup_printf("%" PRId64, reply_number(row, "id"));
        g_autofree char *peer = reply_endpoint(row, "peer", "peer_port");

        TABLE_ADD(table, id, reply_text(row, "action"), peer, reply_text(row, "identity"),
                  reply_text(row, "cause"), reply_text(row, "detail"));
    }
    if (rows->len > 0)
        table_print(table);
}

static void print_dry_run(GVariant *reply)
{
    int64_t checked = reply_number(reply, "checked"), unjudged = reply_number(reply, "unjudged");

    reply_print_problems(reply);
    if (reply_flag(reply, "config_is_stale")) {
        output_line("A reload would fail, and the last good configuration would stay in use.");
        return;
    }
    print_affected(reply);
    output_line("Of %" PRId64 " session%s, %s would close %" PRId64 " and flag %" PRId64
                ". Nothing was changed.",
                checked, plural(checked), reply_text(reply, "config"),
                reply_number(reply, "would_close"), reply_number(reply, "would_flag"));
    if (unjudged > 0)
        output_line("It would not touch %" PRId64 " more session%s that this tlshd did not judge.",
                    unjudged, plural(unjudged));
}

/* Returns a candidate as control.h describes it, or -1. */
static int read_candidate(const char *path, GError **error)
{
    g_autoptr(Stamps) stamps = stamps_new();
    g_autoptr(Secret) text = file_read(path, CONFIG_MAX_BYTES, stamps, error);
    g_autoptr(Secret) whole = NULL;
    g_autoptr(GBytes) bytes = NULL;
    size_t skip = strlen(path) + 1;

    if (!text)
        return -1;
    whole = secret_new(NULL, skip + text->size);
    memcpy(whole->data, path, skip);
    memcpy(whole->data + skip, text->data, text->size);
    bytes = g_bytes_new_static(whole->data, whole->size);
    return sealed_create(bytes, error);
}

static int run(const Invocation *invocation, GError **error)
{
    g_autoptr(GVariant) reply = NULL;
    AUTO_FD int candidate = -1;

    if (given.config && !given.dry_run)
        return fail_usage(error, "-c needs --dry-run, since tlshd reloads only its own file");
    if (given.config)
        candidate = read_candidate(given.config, error);
    if (given.config && candidate < 0)
        return EXIT_FAILURE;
    reply = given.dry_run ? daemon_ask_dry_run(candidate, error)
                          : daemon_ask(CONTROL_RELOAD, NULL, error);
    if (!reply)
        return EXIT_UNREACHABLE;
    if (invocation->json)
        output_json_variant(reply);
    else if (given.dry_run)
        print_dry_run(reply);
    else
        print_reload(reply);
    return reply_flag(reply, "ok") ? EXIT_SUCCESS : EXIT_FAILURE;
}

const Command command_reload = {
    .name = "reload",
    .summary = "Read all files again, and report the result",
    .options = options,
    .run = run,
};
