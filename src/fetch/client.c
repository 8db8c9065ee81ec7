// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns each message into a task, and sends the task's answer back. */
#include "fetch/client.h"

#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "fetch/crl_schedule.h"
#include "fetch/ocsp_query.h"
#include "fetch/tlsa_query.h"
#include "ipc/channel.h"
#include "ipc/fetch_socket.h"
#include "ipc/sealed.h"
#include "verify/dane.h"

#include <errno.h>
#include <string.h>

#define LOOKUP_TIMEOUT_S 15

typedef struct {
    sd_event *loop;
    Channel *channel;
    Tasks *tasks;
    CrlSchedule *crls;
    Snapshot *snapshot;
    bool is_greeted;
} Client;

typedef struct {
    Client *client;
    LookupBody body;
    GBytes *chain;
} ClientLookup;

/* This runs in the task's own process. */
static GBytes *run_lookup(void *data, AnswerBody *answer, GError **error)
{
    const ClientLookup *lookup = data;
    const Snapshot *snapshot = lookup->client->snapshot;

    if (lookup->body.kind == LOOKUP_OCSP)
        return ocsp_query(snapshot, &lookup->body, cursor_of_bytes(lookup->chain), answer, error);
    return tlsa_query(snapshot->config, &lookup->body.params, answer, error);
}

/* A task has parsed what a server sent, so its answer is held to the form of its own kind. */
static void on_lookup_done(void *data, const AnswerBody *given, Cursor tail)
{
    ClientLookup *lookup = data;
    AnswerBody answer = *given;

    answer.id = lookup->body.id;
    if (answer.cause != CAUSE_NONE)
        tail.size = 0;
    if (tail.size == 0)
        answer.status = ANSWER_NONE;
    if (answer.status == ANSWER_NONE || answer.status > ANSWER_UNKNOWN) {
        if (answer.cause == CAUSE_NONE || answer.cause == CAUSE_INTERNAL ||
            lookup->body.kind == LOOKUP_OCSP)
            answer.cause = fetch_socket_cause(lookup->body.kind);
        answer.status = ANSWER_NONE;
        tail.size = 0;
    }
    channel_send(lookup->client->channel,
                 &(Message){ MESSAGE_ANSWER, &answer, tail.data, tail.size, -1 });
    g_bytes_unref(lookup->chain);
    g_free(lookup);
}

static bool start_lookup(Client *client, const Message *message)
{
    const LookupBody *body = message->body;
    g_autofree char *line = NULL;
    ClientLookup *lookup;

    if (body->kind >= N_LOOKUP_KINDS || (unsigned)body->params.role >= N_ROLES)
        return false;
    lookup = g_new(ClientLookup, 1);
    *lookup = (ClientLookup){ client, *body, g_bytes_new(message->tail, message->tail_size) };
    TEXT_TERMINATE(lookup->body.params.peer_name);
    line = body->kind == LOOKUP_OCSP ? g_strdup_printf("ocsp %u", body->ocsp.issuer_hash)
                                     : g_strconcat("dns ", lookup->body.params.peer_name, NULL);
    tasks_add(
        client->tasks, line,
        &(TaskOrder){ run_lookup, on_lookup_done, lookup, LOOKUP_TIMEOUT_S, body->is_urgent });
    return true;
}

static bool take_snapshot(Client *client, int fd)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) bytes = sealed_map(fd, &error);

    if (!bytes) {
        log_error("%s", error->message);
        return false;
    }
    g_clear_pointer(&client->snapshot, snapshot_unref);
    client->snapshot = snapshot_import(bytes, NULL);
    if (client->crls)
        crl_schedule_update(client->crls, client->snapshot);
    return true;
}

static void report_failures(void *owner, const char *lines)
{
    const Client *client = owner;

    channel_send(client->channel, &(Message){ MESSAGE_CRL_FAILURES, NULL, lines,
                                              MIN(strlen(lines), MESSAGE_MAX_PART), -1 });
}

static void keep_crls(Client *client)
{
    if (client->crls) {
        crl_schedule_refresh(client->crls);
        return;
    }
    client->crls = crl_schedule_new(client->loop, client->tasks, report_failures, client);
    crl_schedule_update(client->crls, client->snapshot);
}

/* The layout of a snapshot differs between versions. */
static bool greet(Client *client, HelloBody *hello)
{
    TEXT_TERMINATE(hello->version);
    client->is_greeted = g_str_equal(hello->version, TLSHD_VERSION);
    if (client->is_greeted)
        channel_send(client->channel, &(Message){ .type = MESSAGE_READY });
    else
        log_error("tlshd is version %s, and this is %s; restart both services", hello->version,
                  TLSHD_VERSION);
    return client->is_greeted;
}

static bool on_message(void *owner, const Message *message)
{
    Client *client = owner;

    if (!client->is_greeted)
        return message->type == MESSAGE_HELLO && greet(client, message->body);
    if (message->type == MESSAGE_SNAPSHOT)
        return take_snapshot(client, message->fd);
    if (!client->snapshot)
        return false;
    if (message->type == MESSAGE_KEEP_CRLS) {
        keep_crls(client);
        return true;
    }
    return message->type == MESSAGE_LOOKUP && start_lookup(client, message);
}

static void on_broken(void *owner, int errnum)
{
    const Client *client = owner;

    if (errnum != EPIPE)
        log_warning("Hanging up on tlshd: %s. Both must be of the same version",
                    g_strerror(errnum));
    sd_event_exit(client->loop, errnum == EPIPE ? EXIT_SUCCESS : EXIT_FAILURE);
}

int client_serve(int fd)
{
    static const ChannelHandlers handlers = { on_message, on_broken };
    g_autoptr(GError) error = NULL;
    static Client client;

    if (loop_check(sd_event_new(&client.loop), &error))
        client.channel = channel_new(client.loop, fd, &handlers, &client, &error);
    if (!client.channel) {
        log_error("Cannot serve a connection: %s", error->message);
        return EXIT_FAILURE;
    }
    client.tasks = tasks_new(client.loop);
    return sd_event_loop(client.loop) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
