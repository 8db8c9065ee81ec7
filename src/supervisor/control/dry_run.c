// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/control/dry_run.h"

#include "findings/findings.h"
#include "supervisor/connections/connections.h"
#include "supervisor/connections/recheck_call.h"
#include "supervisor/control/status.h"

typedef struct {
    Supervisor *supervisor;
    ControlClient *client;
    Loaded before, after;
    Load *load;
    GPtrArray *problems;

    Child *worker;
    GArray *cookies;  /* These are the cookies of the live connections that this daemon judged. */
    unsigned n_taken; /* This many of those have had their turn. */
    GQueue asked;     /* Each element points into that array. */
    GVariantBuilder *rows;
    unsigned checked, unjudged, would_close, would_flag;
    bool is_incomplete;
} DryRun;

static void dry_run_free(void *data)
{
    DryRun *run = data;

    load_free(run->load);
    scanner_cancel(run->supervisor->connections->scanner, run);
    child_free(run->worker);
    loaded_clear(&run->before);
    loaded_clear(&run->after);
    g_ptr_array_unref(run->problems);
    g_array_unref(run->cookies);
    g_queue_clear(&run->asked);
    g_variant_builder_unref(run->rows);
    g_free(run);
}

static bool has_failed_to_load(const DryRun *run)
{
    return !run->after.snapshot || run->after.snapshot->config_is_stale;
}

static void finish(DryRun *run)
{
    const Snapshot *snapshot = run->after.snapshot ? run->after.snapshot : run->before.snapshot;
    GVariantBuilder reply = DICT_INIT;
    g_autoptr(GVariantBuilder) problems = g_variant_builder_new(LIST_TYPE);

    dict_flag(&reply, "ok",
              status_list_problems(problems, run->problems) == 0 && !run->is_incomplete);
    dict_text(&reply, "config", snapshot->config->path);
    dict_flag(&reply, "config_is_stale", has_failed_to_load(run));
    dict_nest(&reply, "problems", problems);
    dict_number(&reply, "checked", run->checked);
    dict_number(&reply, "unjudged", run->unjudged);
    dict_number(&reply, "would_close", run->would_close);
    dict_number(&reply, "would_flag", run->would_flag);
    dict_nest(&reply, "sessions", run->rows);
    control_client_reply(run->client, &reply);
}

static void add_unchecked(DryRun *run, const char *why)
{
    run->is_incomplete = true;
    problems_add(run->problems, PROBLEM_SESSIONS_UNCHECKED,
                 "Not all live sessions were checked, because %s", why);
}

static const Connection *find(const DryRun *run, uint64_t cookie)
{
    return registry_find(run->supervisor->connections->registry, cookie);
}

/* The worker's end is the end of the run. */
static void ask_more(DryRun *run)
{
    while (run->asked.length < MAX_RECHECK_CALLS && run->n_taken < run->cookies->len) {
        uint64_t *cookie = &g_array_index(run->cookies, uint64_t, run->n_taken++);
        const Connection *connection = find(run, *cookie);

        if (!connection)
            continue;
        recheck_call_send(run->worker, run->supervisor->lookups, connection, false);
        g_queue_push_tail(&run->asked, cookie);
    }
    if (run->asked.length == 0)
        child_kill(run->worker, NULL);
}

static void add_row(DryRun *run, const Connection *connection, const RecheckResultBody *result)
{
    bool closes = recheck_result_closes(run->after.snapshot->config, result);
    const HandshakeInfo *info = &connection->handshake->info;
    GVariantBuilder row = DICT_INIT;

    run->would_close += closes;
    run->would_flag += !closes;
    dict_number(&row, "id", (int64_t)connection->ends.cookie);
    dict_text(&row, "action", closes ? "close" : "flag");
    dict_text(&row, "role", role_name(info->role));
    dict_text(&row, "peer", address_host(&connection->ends.peer).text);
    dict_number(&row, "peer_port", connection->ends.peer.port);
    dict_text(&row, "identity", info->text[SESSION_IDENTITY]);
    dict_text(&row, "cause", cause_info(result->cause)->name);
    dict_text(&row, "detail", result->detail);
    list_append(run->rows, &row);
}

static bool on_message(void *owner, const Message *message)
{
    DryRun *run = owner;
    const uint64_t *cookie = g_queue_peek_head(&run->asked);
    const RecheckResultBody *result = cookie ? recheck_call_read_result(message, *cookie) : NULL;
    const Connection *connection;

    if (!result)
        return false;
    g_queue_pop_head(&run->asked);
    connection = find(run, *cookie);
    run->checked += connection != NULL;
    if (connection && result->cause != CAUSE_NONE)
        add_row(run, connection, result);
    ask_more(run);
    return true;
}

static void on_worker_exit(void *owner)
{
    DryRun *run = owner;

    g_clear_pointer(&run->worker, child_free);
    if (run->asked.length > 0)
        add_unchecked(run, "the worker that was checking them has died");
    finish(run);
}

static void on_live_socket(void *owner, const LiveSocket *live)
{
    DryRun *run = owner;

    if (live->connection)
        g_array_append_val(run->cookies, live->connection->ends.cookie);
    else
        run->unjudged++;
}

static void on_scanned(void *owner, const GError *scan_error)
{
    static const ChildHandlers handlers = { on_message, on_worker_exit };
    DryRun *run = owner;
    const Loaded *exporter = run->after.exported_fd >= 0 ? &run->after : &run->before;
    g_autoptr(GError) error = NULL;

    if (scan_error)
        add_unchecked(run, scan_error->message);
    if (run->cookies->len > 0)
        run->worker =
            child_new(run->supervisor->spawner, CHILD_WORKER, "dry-run", &handlers, run, &error);
    if (error)
        add_unchecked(run, error->message);
    if (!run->worker) {
        finish(run);
        return;
    }
    child_send(run->worker, &(Message){ .type = MESSAGE_SNAPSHOT, .fd = exporter->exported_fd });
    ask_more(run);
}

static void on_loaded(void *owner, LoadResult *result)
{
    static const ScanHandlers handlers = { on_live_socket, on_scanned };
    DryRun *run = owner;

    g_clear_pointer(&run->load, load_free);
    run->after = result->loaded;
    result->loaded = (Loaded){ .exported_fd = -1 };
    problems_extend(run->problems,
                    run->after.snapshot ? run->after.snapshot->problems : result->problems);
    if (has_failed_to_load(run)) {
        finish(run);
        return;
    }
    findings_add_host(run->after.snapshot->config, run->supervisor->keyrings, run->problems);
    scanner_request(run->supervisor->connections->scanner, &handlers, run);
}

void dry_run_begin(Supervisor *supervisor, ControlClient *client)
{
    const Loader *loader = supervisor->loader;
    g_autoptr(GError) error = NULL;
    DryRun *run = g_new0(DryRun, 1);
    const LoadParams params = {
        .spawner = supervisor->spawner,
        .path = loader->params.path,
        .reason = LOAD_REQUESTED,
        .current = &run->before,
        .on_done = on_loaded,
        .owner = run,
        .candidate = control_client_descriptor(client),
        .kept_fd = -1,
    };

    run->supervisor = supervisor;
    run->client = client;
    run->after.exported_fd = -1;
    run->problems = problems_new();
    run->cookies = g_array_new(false, false, sizeof(uint64_t));
    run->rows = g_variant_builder_new(LIST_TYPE);
    control_client_attach(client, run, dry_run_free);
    if (loaded_copy(&run->before, &loader->current, &error))
        run->load = load_start(&params, watcher_obstacles(loader->watcher), &error);
    if (!run->load)
        control_client_refuse(client, error->message);
}
