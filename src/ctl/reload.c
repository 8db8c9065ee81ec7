// SPDX-License-Identifier: GPL-2.0-or-later
/* tlshdctl reload: has the daemon read its files again, and prints what came of it. */
#include "ctl/command.h"
#include "ctl/daemon.h"
#include "ctl/output.h"

#include <inttypes.h>

static void print_text(GVariant *reply)
{
    const char *path = reply_text(reply, "config");
    int64_t closed = reply_number(reply, "closed");

    reply_print_problems(reply);
    if (reply_flag(reply, "config_is_stale"))
        output_line("Not reloaded: the last good configuration stays in use.");
    else
        output_line("Reloaded %s%s.", path, reply_flag(reply, "ok") ? "" : ", with errors");
    if (closed > 0)
        output_line("Closed %" PRId64 " session%s that it refuses.", closed,
                    closed == 1 ? "" : "s");
}

static int run(const Invocation *invocation, GError **error)
{
    g_autoptr(GVariant) reply = daemon_ask(CONTROL_RELOAD, NULL, error);

    if (!reply)
        return EXIT_UNREACHABLE;
    if (invocation->json)
        output_json_variant(reply);
    else
        print_text(reply);
    return reply_flag(reply, "ok") ? EXIT_SUCCESS : EXIT_FAILURE;
}

const Command command_reload = {
    .name = "reload",
    .summary = "Read all files again, and report the result",
    .run = run,
};
