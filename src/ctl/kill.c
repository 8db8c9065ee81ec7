// SPDX-License-Identifier: GPL-2.0-or-later
/* tlshdctl kill closes the chosen connections. */
#include "ctl/kill.h"

#include "ctl/daemon.h"
#include "ctl/output.h"

#include <inttypes.h>

GVariant *kill_sessions(GVariant *const *sessions, unsigned count, GError **error)
{
    g_autoptr(GArray) ids = g_array_new(false, false, sizeof(uint64_t));

    for (unsigned i = 0; i < count; i++) {
        uint64_t id = (uint64_t)reply_number(sessions[i], "id");

        g_array_append_val(ids, id);
    }
    return daemon_ask(CONTROL_KILL, ids, error);
}

bool kill_check_ids(const Invocation *invocation, const Selection *selection, GError **error)
{
    g_autoptr(GHashTable) found = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);

    if (selection->sessions->len == 0 && selection->incomplete)
        return fail(error, CAUSE_UNSUPPORTED, "No session was found: %s", selection->incomplete);
    for (unsigned i = 0; i < selection->sessions->len; i++) {
        int64_t id = reply_number(selection->sessions->pdata[i], "id");

        g_hash_table_add(found, g_memdup2(&id, sizeof(id)));
    }
    for (char **typed = invocation->arguments; *typed; typed++) {
        int64_t id = g_ascii_strtoll(*typed, NULL, 10);

        if (!g_hash_table_contains(found, &id))
            return fail(error, CAUSE_PEER_CLOSED, "No session matches %s; none was closed", *typed);
    }
    return true;
}

static bool check_count(const Selection *selection, GError **error)
{
    if (selection->sessions->len > CONTROL_MAX_IDS)
        return fail(error, CAUSE_OVERLOAD, "%u sessions match; at most %d can be closed at a time",
                    selection->sessions->len, CONTROL_MAX_IDS);
    if (selection->sessions->len <= 0)
        return fail(error, CAUSE_PEER_CLOSED, "No session matches");
    return true;
}

bool kill_report(GVariant *result, bool quietly)
{
    const char *what = reply_text(result, "result");
    bool closed = g_strcmp0(what, "closed") == 0, gone = g_strcmp0(what, "gone") == 0;
    int64_t id = reply_number(result, "id");

    if (quietly)
        return closed || gone;
    if (closed)
        output_line("Session %" PRId64 " was closed", id);
    else if (gone)
        output_line("Session %" PRId64 " had closed already", id);
    else
        output_line("Session %" PRId64 " cannot be closed: %s", id, reply_text(result, "detail"));
    return closed || gone;
}

static int run(const Invocation *invocation, GError **error)
{
    g_auto(Selection) selection = { 0 };
    g_autoptr(GPtrArray) results = NULL;
    g_autoptr(GVariant) reply = NULL;
    int status;

    if (!selection_is_given(invocation))
        return fail_usage(error, "kill needs the id of a session, or an option such as --peer");
    status = selection_fetch(&selection, invocation, error);
    if (status != EXIT_SUCCESS)
        return status;
    if (!kill_check_ids(invocation, &selection, error) || !check_count(&selection, error))
        return EXIT_FAILURE;
    reply = kill_sessions((GVariant **)selection.sessions->pdata, selection.sessions->len, error);
    if (!reply)
        return EXIT_UNREACHABLE;
    results = reply_list(reply, "results");
    for (unsigned i = 0; i < results->len; i++) {
        if (!kill_report(results->pdata[i], invocation->json))
            status = EXIT_FAILURE;
    }
    if (invocation->json)
        output_json_variant(reply);
    else if (selection.incomplete)
        output_line("Others may match: %s", selection.incomplete);
    return selection.incomplete ? EXIT_FAILURE : status;
}

const Command command_kill = {
    .name = "kill",
    .synopsis = "[ID...]",
    .summary = "Close the chosen connections",
    .max_arguments = INT_MAX,
    .shared_options = selection_options,
    .run = run,
};
