// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Makes one lookup at a time, with no cache. It uses only system calls that a probe's sandbox
 * allows.
 */
#include "ctl/lookups.h"

#include "base/fd.h"
#include "base/loop.h"
#include "ipc/fetch_socket.h"
#include "ipc/sealed.h"

#include <poll.h>

#define HUNG_UP "tlshd-fetch has hung up; it serves only root and tlshd, of its own version"

LookupClient lookup_client_open(const Snapshot *snapshot)
{
    g_autoptr(GBytes) exported = snapshot_export(snapshot);
    LookupClient client = { .fd = -1 };
    AUTO_FD int sealed = sealed_create(exported, &client.error);

    if (sealed >= 0)
        client.fd = fetch_socket_connect(snapshot->config->fetch_socket, &client.error);
    if (client.fd >= 0 &&
        message_send(client.fd, &(Message){ .type = MESSAGE_SNAPSHOT, .fd = sealed }, 0) < 0) {
        fd_clear(&client.fd);
        g_set_error_literal(&client.error, CAUSE_ERROR, CAUSE_PEER_CLOSED, HUNG_UP);
    }
    return client;
}

void lookup_client_clear(LookupClient *client)
{
    fd_clear(&client->fd);
    g_clear_error(&client->error);
}

static GBytes *await_answer(int fd, Cause cause, uint64_t deadline_us, GError **error)
{
    struct pollfd service = { .fd = fd, .events = POLLIN };
    static Inbox inbox;
    Message message = { .type = MESSAGE_READY };
    GError *failure;

    while (message.type != MESSAGE_ANSWER) {
        uint64_t now_us = loop_now_us();

        if (now_us >= deadline_us || poll(&service, 1, (int)((deadline_us - now_us) / MSEC)) <= 0)
            return fail_null(error, cause, "the lookup has not ended in time");
        if (message_receive(fd, &inbox, &message, 0) < 0)
            return fail_null(error, cause, HUNG_UP);
    }
    failure = message_answer_error(message.body);
    if (!failure)
        return g_bytes_new(message.tail, message.tail_size);
    g_propagate_error(error, failure);
    return NULL;
}

GBytes *lookup_client_ask(const LookupClient *client, const HandshakeParams *params,
                          const OcspSubject *subject, const Peer *peer, uint64_t deadline_us,
                          GError **error)
{
    LookupBody body = { .kind = subject ? LOOKUP_OCSP : LOOKUP_TLSA,
                        .is_urgent = true,
                        .params = *params };
    Message lookup = { .type = MESSAGE_LOOKUP, .body = &body };
    Cause cause = fetch_socket_cause(body.kind);

    if (subject) {
        body.ocsp = *subject;
        lookup.tail = peer->packed->data;
        lookup.tail_size = peer->packed->len;
    }
    if (client->fd < 0)
        return fail_null(error, cause, "%s", client->error ? client->error->message : HUNG_UP);
    if (message_send(client->fd, &lookup, 0) < 0)
        return fail_null(error, cause, HUNG_UP);
    return await_answer(client->fd, cause, deadline_us, error);
}
