// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/control/commands.h"

#include "base/text.h"
#include "config/parse.h"
#include "creds/token.h"
#include "ipc/ask.h"
#include "supervisor/connections/connections.h"
#include "supervisor/connections/limits.h"
#include "supervisor/control/dry_run.h"
#include "supervisor/control/status.h"
#include "supervisor/loading/loader.h"
#include "supervisor/requests/namespaces.h"

#include <string.h>

/* A report waits this long for changed files to load. */
#define FRESH_US (3 * SEC)

#define POLL_US (10 * MSEC)

typedef struct {
    uint64_t cookie;
    uint64_t netns;
    SocketId socket; /* This is all zero until a scan has seen the socket. */
} KillTarget;

/* This is a command that waits for the loader, and then for a scan or for the rechecker. */
typedef struct {
    Supervisor *supervisor;
    ControlClient *client;
    GVariantBuilder *list;
    ScanTotals totals;
    GHashTable *targets; /* This maps a cookie to a KillTarget, which it owns. */
    ControlVerb verb;
    LoaderWait fresh;
    sd_event_source *timer;
    uint64_t closed_before;
} CommandState;

static void task_free(void *data)
{
    CommandState *task = data;

    loader_cancel(&task->fresh);
    loop_remove(&task->timer);
    scanner_cancel(task->supervisor->connections->scanner, task);
    rechecker_cancel(task->supervisor->connections->rechecker, task);
    g_variant_builder_unref(task->list);
    g_hash_table_unref(task->targets);
    g_free(task);
}

static void count_session(void *owner, const LiveSocket *live)
{
    CommandState *task = owner;

    health_count(task->supervisor->health, &task->totals, live);
}

static void finish_status(void *owner, const GError *error)
{
    CommandState *task = owner;
    GVariantBuilder reply = DICT_INIT;

    task->totals.error = error;
    status_describe(task->supervisor, &task->totals, &reply);
    control_client_reply(task->client, &reply);
}

static void describe_tags(GVariantBuilder *row, const char *tags)
{
    g_autofree char *safe = text_escape(tags, strlen(tags));
    g_auto(GStrv) names = g_strsplit(safe, ",", -1);

    g_variant_builder_add(row, "{sv}", "tags", g_variant_new_strv((const char *const *)names, -1));
}

static void describe_handshake(GVariantBuilder *row, const Connection *connection)
{
    static const HandshakeInfo unknown;
    const HandshakeInfo *info = connection ? &connection->handshake->info : &unknown;
    bool is_flagged = connection && connection->flag != CAUSE_NONE;

    dict_text(row, "role", connection ? role_name(info->role) : NULL);
    dict_text(row, "mode", connection ? mode_name(info->mode) : NULL);
    dict_text(row, "peer_name", info->peer_name);
    for (SessionField i = 0; i < N_SESSION_FIELDS; i++) {
        if (session_fields[i].is_listed)
            dict_text(row, session_fields[i].name, info->text[i]);
    }
    dict_text(row, "fingerprint", connection ? handshake_fingerprint(connection->handshake) : NULL);
    status_add_time(row, "expires", info->expires);
    describe_tags(row, connection ? info->text[SESSION_TAGS] : "");
    dict_flag(row, "dane", info->by_dane);
    status_add_time(row, "since", connection ? connection->ends.since : 0);
    dict_text(row, "flag", is_flagged ? cause_info(connection->flag)->name : NULL);
    dict_text(row, "flag_detail", is_flagged ? connection->flag_detail : NULL);
}

/* The kernel counts no bytes for UDP. */
static void describe_use(GVariantBuilder *row, const Config *config, const LiveSocket *live)
{
    if (live->socket->id.protocol == IPPROTO_UDP) {
        dict_null(row, "bytes_sent");
        dict_null(row, "bytes_received");
    } else {
        dict_number(row, "bytes_sent", (int64_t)live->socket->bytes_sent);
        dict_number(row, "bytes_received", (int64_t)live->socket->bytes_received);
    }
    dict_text(row, "over_limit", limit_name(limits_passed(config, live)));
}

static void list_session(void *owner, const LiveSocket *live)
{
    const DiagSocket *socket = live->socket;
    const Connection *connection = live->connection;
    bool is_udp = socket->id.protocol == IPPROTO_UDP;
    GVariantBuilder row = DICT_INIT;

    dict_number(&row, "id", (int64_t)socket->id.cookie);
    dict_number(&row, "inode", socket->inode);
    dict_text(&row, "namespace", live->netns_name);
    dict_text(&row, "transport", is_udp ? "udp" : "tcp");
    dict_text(&row, "peer", address_host(&socket->id.peer).text);
    dict_number(&row, "peer_port", socket->id.peer.port);
    dict_text(&row, "local", address_host(&socket->id.local).text);
    dict_number(&row, "local_port", socket->id.local.port);
    dict_text(&row, "protocol",
              connection ? connection->handshake->info.text[SESSION_PROTOCOL] : socket->protocol);
    dict_text(&row, "cipher", socket->cipher);
    /* kdtls has no offload. */
    dict_text(&row, "send", is_udp ? "software" : socket->send);
    dict_text(&row, "receive", is_udp ? "software" : socket->receive);
    describe_handshake(&row, connection);
    describe_use(&row, ((CommandState *)owner)->supervisor->loader->snapshot->config, live);
    list_append(((CommandState *)owner)->list, &row);
}

static void finish_sessions(void *owner, const GError *error)
{
    CommandState *task = owner;
    GVariantBuilder reply = DICT_INIT;

    dict_nest(&reply, "sessions", task->list);
    dict_text(&reply, "incomplete", error ? error->message : NULL);
    control_client_reply(task->client, &reply);
}

static void find_target(void *owner, const LiveSocket *live)
{
    KillTarget *target =
        g_hash_table_lookup(((CommandState *)owner)->targets, &live->socket->id.cookie);

    if (target) {
        target->netns = live->netns;
        target->socket = live->socket->id;
    }
}

static void kill_target(CommandState *task, const KillTarget *target, const GError *scan_error)
{
    g_autoptr(GError) error = NULL;
    GVariantBuilder row = DICT_INIT;
    bool closed = target->socket.cookie &&
                  closer_kill(&task->supervisor->connections->closer, target->netns,
                              &target->socket, control_client_name(task->client), &error);
    const GError *why = target->socket.cookie ? error : scan_error;

    dict_number(&row, "id", (int64_t)target->cookie);
    if (closed)
        dict_text(&row, "result", "closed");
    else if (!why || cause_of(why) == CAUSE_PEER_CLOSED)
        dict_text(&row, "result", "gone");
    else
        dict_text(&row, "result", "failed");
    dict_text(&row, "detail", why ? why->message : NULL);
    list_append(task->list, &row);
}

/*
 * The sockets are closed only now, since closing them during a listing would make it skip others.
 */
static void finish_kill(void *owner, const GError *error)
{
    CommandState *task = owner;
    g_autoptr(GList) targets = g_hash_table_get_values(task->targets);
    GVariantBuilder reply = DICT_INIT;

    for (const GList *item = targets; item; item = item->next)
        kill_target(task, item->data, error);
    dict_nest(&reply, "results", task->list);
    control_client_reply(task->client, &reply);
}

static uint64_t count_closed(const Stats *stats)
{
    uint64_t sum = 0;

    for (Cause cause = 0; cause < N_CAUSES; cause++)
        sum += stats->closed[cause];
    return sum;
}

static void finish_reload(void *owner)
{
    CommandState *task = owner;
    const Snapshot *snapshot = task->supervisor->loader->snapshot;
    GVariantBuilder reply = DICT_INIT;
    unsigned errors = status_list_reload_problems(task->supervisor, task->list);

    dict_flag(&reply, "ok", errors == 0);
    dict_text(&reply, "config", snapshot->config->path);
    dict_flag(&reply, "config_is_stale", snapshot->config_is_stale);
    dict_nest(&reply, "problems", task->list);
    dict_number(&reply, "closed",
                (int64_t)(count_closed(task->supervisor->stats) - task->closed_before));
    control_client_reply(task->client, &reply);
}

/* The reply to a reload tells of the namespaces too, and their lookups run in the background. */
static int await_namespaces(sd_event_source *source, uint64_t now_us, void *data)
{
    CommandState *task = data;
    const Supervisor *supervisor = task->supervisor;

    loop_remove(&task->timer);
    if (!namespaces_are_pending(supervisor->namespaces) ||
        !loop_add_timer(supervisor->loop, &task->timer, loop_now_us() + POLL_US, await_namespaces,
                        task, NULL))
        rechecker_await(supervisor->connections->rechecker, finish_reload, task);
    return 0;
}

static void finish_settings(CommandState *task)
{
    const Loader *loader = task->supervisor->loader;
    GVariantBuilder reply = DICT_INIT;

    g_variant_builder_add(&reply, "{sv}", "settings",
                          config_export_redacted(loader->snapshot->config, token_redact));
    dict_flag(&reply, "config_is_stale", !loader_is_current(loader));
    control_client_reply(task->client, &reply);
}

static void on_fresh(void *owner)
{
    static const ScanHandlers scans[N_CONTROL_VERBS] = {
        [CONTROL_STATUS] = { count_session, finish_status },
        [CONTROL_SESSIONS] = { list_session, finish_sessions },
        [CONTROL_KILL] = { find_target, finish_kill },
    };
    CommandState *task = owner;
    const Connections *connections = task->supervisor->connections;

    if (task->verb == CONTROL_RELOAD)
        await_namespaces(NULL, 0, task);
    else if (task->verb == CONTROL_SETTINGS)
        finish_settings(task);
    else
        scanner_request(connections->scanner, &scans[task->verb], task);
}

static void begin_task(Supervisor *supervisor, ControlClient *client, ControlVerb verb,
                       const GArray *ids)
{
    CommandState *task = g_new0(CommandState, 1);

    task->supervisor = supervisor;
    task->client = client;
    task->verb = verb;
    task->fresh = (LoaderWait){ .done = on_fresh, .owner = task };
    task->list = g_variant_builder_new(LIST_TYPE);
    task->targets = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    for (unsigned i = 0; i < ids->len; i++) {
        KillTarget *target = g_new0(KillTarget, 1);

        target->cookie = g_array_index(ids, uint64_t, i);
        g_hash_table_replace(task->targets, &target->cookie, target);
    }
    control_client_attach(client, task, task_free);
    task->closed_before = count_closed(supervisor->stats);
    /* What is reported is what the next handshake would meet. */
    if (verb == CONTROL_RELOAD)
        loader_reload(supervisor->loader, &task->fresh);
    else
        loader_await(supervisor->loader, &task->fresh, NULL, loop_now_us() + FRESH_US);
}

void commands_begin(void *owner, ControlClient *client, ControlVerb verb, const GArray *ids)
{
    Supervisor *supervisor = owner;
    GVariantBuilder reply = DICT_INIT;

    if (verb == CONTROL_CONFIG_PATH) {
        answer_config_path(&reply, supervisor->loader->params.path);
        control_client_reply(client, &reply);
    } else if (verb == CONTROL_ENVIRONMENT) {
        answer_environment(&reply);
        control_client_reply(client, &reply);
    } else if (verb == CONTROL_DRY_RUN) {
        dry_run_begin(supervisor, client);
    } else {
        begin_task(supervisor, client, verb, ids);
    }
}
