// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * tlshdctl reconnect resets the chosen connections one at a time, so that NFS and NVMe make new
 * ones. An old connection may be the only thing that keeps a peer working, so it stops as soon as
 * one of the peers that it has reset fails a handshake.
 */
#include "ctl/daemon.h"
#include "ctl/kill.h"
#include "ctl/output.h"

#include <glob.h>
#include <inttypes.h>
#include <stdio.h>

#define MAX_INTERVAL_S 3600

static struct {
    double interval_s;
    gboolean keep_going;
} given = { .interval_s = 2 };

static const GOptionEntry options[] = {
    { "interval", 0, 0, G_OPTION_ARG_DOUBLE, &given.interval_s,
      "Wait this long after each connection (2)", "SECONDS" },
    { "keep-going", 0, 0, G_OPTION_ARG_NONE, &given.keep_going,
      "Go on even if a peer then fails its handshake", NULL },
    { 0 },
};

typedef struct {
    bool json;
    GHashTable *held;  /* These are the sockets that programs have open, as /proc names them. */
    GHashTable *peers; /* These are the addresses whose connections have been reset. */
    GPtrArray *old_failures;  /* This is the latest failures that the status listed before. */
    GVariantBuilder *results; /* There is one for each session that has had its turn. */
    char *failure;            /* This is the first failed handshake of one of those peers. */
    bool some_stay_open;
} Progress;

static void progress_clear(Progress *progress)
{
    g_hash_table_unref(progress->held);
    g_hash_table_unref(progress->peers);
    g_clear_pointer(&progress->old_failures, g_ptr_array_unref);
    g_variant_builder_unref(progress->results);
    g_free(progress->failure);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Progress, progress_clear)

/* A web server may use kTLS too. Only the descriptor tells its sockets from the kernel's own. */
static void find_held_sockets(GHashTable *held)
{
    glob_t links = { 0 };

    if (glob("/proc/[0-9]*/fd/*", GLOB_NOSORT, NULL, &links) == 0) {
        for (size_t i = 0; i < links.gl_pathc; i++) {
            g_autofree char *target = g_file_read_link(links.gl_pathv[i], NULL);

            if (target && g_str_has_prefix(target, "socket:"))
                g_hash_table_add(held, g_steal_pointer(&target));
        }
    }
    globfree(&links);
}

static bool skip_if_held(Progress *progress, GVariant *session)
{
    static const char why[] = "it belongs to a program, not to the kernel's NFS or NVMe";
    g_autofree char *name = g_strdup_printf("socket:[%" PRId64 "]", reply_number(session, "inode"));
    GVariantBuilder result = DICT_INIT;

    if (!g_hash_table_contains(progress->held, name))
        return false;
    dict_number(&result, "id", reply_number(session, "id"));
    dict_text(&result, "result", "skipped");
    dict_text(&result, "detail", why);
    list_append(progress->results, &result);
    if (!progress->json)
        output_line("Session %" PRId64 " is left alone: %s", reply_number(session, "id"), why);
    return true;
}

/* An entry changes with each failure that it counts. */
static bool is_new(const Progress *progress, GVariant *failure)
{
    return !g_ptr_array_find_with_equal_func(progress->old_failures, failure, g_variant_equal,
                                             NULL);
}

static bool look_for_failure(Progress *progress, GError **error)
{
    g_autoptr(GVariant) status = daemon_ask(CONTROL_STATUS, NULL, error);
    g_autoptr(GPtrArray) failures = status ? reply_list(status, "failures") : NULL;

    if (!status)
        return false;
    for (unsigned i = 0; !progress->failure && i < failures->len; i++) {
        GVariant *each = failures->pdata[i];
        const char *peer = reply_text(each, "peer"), *detail = reply_text(each, "detail");

        if (peer && g_hash_table_contains(progress->peers, peer) && is_new(progress, each))
            progress->failure = g_strdup_printf("A handshake with %s has failed [%s]: %s", peer,
                                                reply_text(each, "cause"), detail ? detail : "");
    }
    g_clear_pointer(&progress->old_failures, g_ptr_array_unref);
    progress->old_failures = g_steal_pointer(&failures);
    return true;
}

/* Fails only if the daemon does not answer. */
static bool reset(Progress *progress, GVariant *session, GError **error)
{
    g_autoptr(GVariant) reply = kill_sessions(&session, 1, error);
    g_autoptr(GPtrArray) results = reply ? reply_list(reply, "results") : NULL;

    if (!reply)
        return false;
    if (results->len != 1)
        return fail(error, CAUSE_INTERNAL, "tlshd did not say what became of the session");
    g_variant_builder_add_value(progress->results, results->pdata[0]);
    progress->some_stay_open |= !kill_report(results->pdata[0], progress->json);
    if (g_strcmp0(reply_text(results->pdata[0], "result"), "closed") != 0)
        return true;
    g_hash_table_add(progress->peers, g_strdup(reply_text(session, "peer")));
    fflush(stdout);
    g_usleep((unsigned long)(given.interval_s * G_USEC_PER_SEC));
    return look_for_failure(progress, error);
}

static void print_end(const Progress *progress, const Selection *selection, unsigned left)
{
    GVariantBuilder dict = DICT_INIT;
    g_autoptr(GVariant) whole = NULL;

    if (progress->json) {
        dict_nest(&dict, "results", progress->results);
        dict_text(&dict, "failure", progress->failure);
        dict_number(&dict, "left", left);
        dict_text(&dict, "incomplete", selection->incomplete);
        whole = g_variant_ref_sink(g_variant_builder_end(&dict));
        output_json_variant(whole);
        return;
    }
    if (selection->sessions->len == 0)
        output_line("No session matches.");
    if (progress->failure)
        output_line("%s", progress->failure);
    if (left > 0)
        output_line("Stopped with %u of %u sessions left. Fix that first, or use --keep-going.",
                    left, selection->sessions->len);
    if (selection->incomplete)
        output_line("Others may match: %s", selection->incomplete);
}

static int reset_all(const Selection *selection, bool json, GError **error)
{
    g_auto(Progress) progress = {
        .json = json,
        .held = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .peers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .results = g_variant_builder_new(LIST_TYPE),
    };
    unsigned done = 0;

    find_held_sockets(progress.held);
    if (!look_for_failure(&progress, error))
        return EXIT_UNREACHABLE;
    while (done < selection->sessions->len && (!progress.failure || given.keep_going)) {
        GVariant *session = selection->sessions->pdata[done++];

        if (!skip_if_held(&progress, session) && !reset(&progress, session, error))
            return EXIT_UNREACHABLE;
    }
    print_end(&progress, selection, selection->sessions->len - done);
    if (progress.failure || progress.some_stay_open || selection->incomplete)
        return EXIT_FAILURE;
    return EXIT_SUCCESS;
}

static int run(const Invocation *invocation, GError **error)
{
    g_auto(Selection) selection = { 0 };
    int status;

    if (!selection_is_given(invocation))
        return fail_usage(error,
                          "reconnect needs the id of a session, or an option such as --unjudged");
    /* It is written this way round so that "nan" fails too. */
    if (!(given.interval_s >= 0 && given.interval_s <= MAX_INTERVAL_S))
        return fail_usage(error, "The interval must be 0 to %d seconds", MAX_INTERVAL_S);
    status = selection_fetch(&selection, invocation, error);
    if (status != EXIT_SUCCESS)
        return status;
    if (!kill_check_ids(invocation, &selection, error))
        return EXIT_FAILURE;
    return reset_all(&selection, invocation->json, error);
}

const Command command_reconnect = {
    .name = "reconnect",
    .synopsis = "[ID...]",
    .summary = "Reset the chosen connections one at a time, so that they are made again",
    .max_arguments = INT_MAX,
    .options = options,
    .shared_options = selection_options,
    .run = run,
};
