/* SPDX-License-Identifier: GPL-2.0-or-later */
/* ACCEPT and DONE of the handshake netlink family. */
#include "daemon.h"

#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>
#include <stdlib.h>
#include <unistd.h>

#include "wire.h"

void daemon_start(Daemon *daemon)
{
    daemon->events = nl_socket_alloc();
    daemon->commands = nl_socket_alloc();
    MUST(!genl_connect(daemon->events) && !genl_connect(daemon->commands));
    daemon->family = genl_ctrl_resolve(daemon->commands, HANDSHAKE_FAMILY_NAME);
    MUST(!nl_socket_add_membership(
        daemon->events,
        genl_ctrl_resolve_grp(daemon->commands, HANDSHAKE_FAMILY_NAME, HANDSHAKE_MCGRP_TLSHD)));
    nl_socket_disable_auto_ack(daemon->commands);
}

static struct nl_msg *command(const Daemon *daemon, int which)
{
    struct nl_msg *msg = nlmsg_alloc();

    MUST(genlmsg_put(msg, NL_AUTO_PORT, NL_AUTO_SEQ, daemon->family, 0, 0, which, 1));
    return msg;
}

static struct nlmsghdr *receive(struct nl_sock *sock)
{
    struct sockaddr_nl from;
    unsigned char *data;

    MUST(nl_recv(sock, &from, &data, NULL) > 0);
    return (struct nlmsghdr *)data;
}

static uint32_t number(struct nlattr *attr)
{
    return attr ? nla_get_u32(attr) : 0;
}

static Request parse(struct nlmsghdr *reply)
{
    struct nlattr *attrs[HANDSHAKE_A_ACCEPT_MAX + 1], *x509[HANDSHAKE_A_X509_MAX + 1] = { 0 };
    Request request;

    MUST(!genlmsg_parse(reply, 0, attrs, HANDSHAKE_A_ACCEPT_MAX, NULL));
    if (attrs[HANDSHAKE_A_ACCEPT_CERTIFICATE])
        MUST(!nla_parse_nested(x509, HANDSHAKE_A_X509_MAX, attrs[HANDSHAKE_A_ACCEPT_CERTIFICATE],
                               NULL));
    request = (Request){
        .fd = number(attrs[HANDSHAKE_A_ACCEPT_SOCKFD]),
        .type = number(attrs[HANDSHAKE_A_ACCEPT_MESSAGE_TYPE]),
        .mode = number(attrs[HANDSHAKE_A_ACCEPT_AUTH_MODE]),
        .timeout_ms = number(attrs[HANDSHAKE_A_ACCEPT_TIMEOUT]),
        .identity = number(attrs[HANDSHAKE_A_ACCEPT_PEER_IDENTITY]),
        .cert = number(x509[HANDSHAKE_A_X509_CERT]),
        .privkey = number(x509[HANDSHAKE_A_X509_PRIVKEY]),
    };
    if (attrs[HANDSHAKE_A_ACCEPT_PEERNAME])
        nla_strlcpy(request.peer_name, attrs[HANDSHAKE_A_ACCEPT_PEERNAME],
                    sizeof(request.peer_name));
    return request;
}

Request daemon_accept(Daemon *daemon)
{
    struct nl_msg *msg = command(daemon, HANDSHAKE_CMD_ACCEPT);
    struct nlmsghdr *reply;
    Request request;

    free(receive(daemon->events));
    MUST(!nla_put_u32(msg, HANDSHAKE_A_ACCEPT_HANDLER_CLASS, HANDSHAKE_HANDLER_CLASS_TLSHD));
    MUST(nl_send_auto(daemon->commands, msg) > 0);
    reply = receive(daemon->commands);
    MUST(reply->nlmsg_type == daemon->family);
    request = parse(reply);
    free(reply);
    nlmsg_free(msg);
    return request;
}

void daemon_done(Daemon *daemon, const Request *request, int status, uint32_t peer_id)
{
    struct nl_msg *msg = command(daemon, HANDSHAKE_CMD_DONE);

    MUST(!nla_put_u32(msg, HANDSHAKE_A_DONE_STATUS, status));
    MUST(!nla_put_u32(msg, HANDSHAKE_A_DONE_SOCKFD, request->fd));
    MUST(!nla_put_u32(msg, HANDSHAKE_A_DONE_REMOTE_AUTH, peer_id));
    MUST(nl_send_auto(daemon->commands, msg) > 0);
    nlmsg_free(msg);
    close(request->fd);
}
