// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/probe/wire.h"

#include "base/cursor.h"
#include "base/fd.h"
#include "base/loop.h"
#include "base/text.h"
#include "ctl/probe/signer.h"
#include "tls/gnutls/engine.h"
#include "tls/gnutls/failure.h"
#include "tls/handshake.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>

/* RFC 5531 and RFC 9289. */
#define RPC_LAST_FRAGMENT 0x80000000U
#define RPC_XID 0x70726f62
#define RPC_REPLY 1
#define RPC_ACCEPTED 0
#define RPC_AUTH_NONE 0
#define RPC_AUTH_TLS 7
#define RPC_MAX_REPLY 512
#define NFS_PROGRAM 100003
#define STARTTLS "STARTTLS"

/* This is the size of NVMe/TCP's Initialize Connection Request, and of its Response. */
#define NVME_IC_SIZE 128
#define NVME_ICRESP 1

/* The exchange before TLS and the one within it differ only in these. */
typedef struct {
    bool (*send)(Probe *probe, const void *data, size_t size, GError **error);
    bool (*receive)(Probe *probe, uint8_t *data, size_t size, GError **error);
} Transport;

static bool wait_for(const Probe *probe, short events)
{
    struct pollfd peer = { .fd = probe->fd, .events = events };

    for (uint64_t now = loop_now_us(); now < probe->params.deadline_us; now = loop_now_us()) {
        if (poll(&peer, 1, (int)((probe->params.deadline_us - now) / MSEC + 1)) > 0)
            return true;
    }
    return false;
}

/* Returns 0 or an errno. */
static int connect_to(Probe *probe, const struct addrinfo *target)
{
    struct sockaddr_storage address = { 0 };
    socklen_t size = sizeof(int);
    const int on = 1;
    int result = 0;

    memcpy(&address, target->ai_addr, target->ai_addrlen);
    probe->addressed = address_from_sockaddr(&probe->params.peer, &address);
    probe->params.deadline_us = loop_now_us() + probe->timeout_us;
    fd_clear(&probe->fd);
    probe->fd = socket(target->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (probe->fd < 0 || setsockopt(probe->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) < 0 ||
        (connect(probe->fd, target->ai_addr, target->ai_addrlen) < 0 && errno != EINPROGRESS))
        return errno;
    if (!wait_for(probe, POLLOUT))
        return ETIMEDOUT;
    if (getsockopt(probe->fd, SOL_SOCKET, SO_ERROR, &result, &size) < 0)
        return errno;
    size = sizeof(address);
    if (result == 0 && getsockname(probe->fd, (struct sockaddr *)&address, &size) == 0)
        address_from_sockaddr(&probe->params.local, &address);
    return result;
}

bool probe_connect(Probe *probe, GError **error)
{
    const struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
    g_autofree char *port = g_strdup_printf("%u", probe->port);
    struct addrinfo *targets;
    int result = getaddrinfo(probe->params.peer_name, port, &hints, &targets);

    if (result != 0)
        return fail(error, CAUSE_PEER_CLOSED, "cannot look up %s: %s", probe->params.peer_name,
                    gai_strerror(result));
    for (const struct addrinfo *target = targets; target; target = target->ai_next) {
        result = connect_to(probe, target);
        if (result == 0)
            break;
    }
    freeaddrinfo(targets);
    if (result != 0)
        return fail(error, result == ETIMEDOUT ? CAUSE_TIMEOUT : CAUSE_PEER_CLOSED,
                    "cannot connect: %s", g_strerror(result));
    return true;
}

/* Everything that is sent here fits an empty socket's buffer. */
static bool send_plain(Probe *probe, const void *data, size_t size, GError **error)
{
    if (send(probe->fd, data, size, MSG_NOSIGNAL) < 0)
        return fail(error, CAUSE_PEER_CLOSED, "the connection broke: %s", g_strerror(errno));
    return true;
}

static bool receive_plain(Probe *probe, uint8_t *data, size_t size, GError **error)
{
    for (size_t have = 0; have < size;) {
        ssize_t result;

        if (!wait_for(probe, POLLIN))
            return fail(error, CAUSE_TIMEOUT, "the server did not answer an RPC call");
        result = recv(probe->fd, data + have, size - have, 0);
        if (result == 0 || (result < 0 && errno != EAGAIN))
            return fail(error, CAUSE_PEER_CLOSED,
                        "the server closed the connection and did not answer an RPC call");
        have += (size_t)MAX(result, 0);
    }
    return true;
}

static gnutls_session_t tls_of(const Probe *probe)
{
    return gtls_session(probe->session);
}

/* A server that has refused us may have reset the connection, behind an alert that says why. */
static ssize_t push_regardless(gnutls_transport_ptr_t transport, const void *data, size_t size)
{
    ssize_t sent = send(((const Session *)transport)->fd, data, size, MSG_NOSIGNAL);

    return sent < 0 && (errno == EPIPE || errno == ECONNRESET) ? (ssize_t)size : sent;
}

static bool send_tls(Probe *probe, const void *data, size_t size, GError **error)
{
    gnutls_transport_set_push_function(tls_of(probe), push_regardless);
    return x509_check((int)gnutls_record_send(tls_of(probe), data, size), CAUSE_PEER_CLOSED,
                      "cannot send a request", error);
}

static bool session_failed(const Probe *probe, GError **error)
{
    g_propagate_error(error, g_error_copy(probe->session->error));
    return false;
}

static bool explain_record(Probe *probe, int result, GError **error)
{
    if (result == 0 || result == GNUTLS_E_PREMATURE_TERMINATION || result == GNUTLS_E_PULL_ERROR)
        return fail(error, CAUSE_PEER_CLOSED,
                    "the server closed the connection after the handshake, and did not answer");
    gtls_fail(probe->session, result);
    return session_failed(probe, error);
}

static bool receive_tls(Probe *probe, uint8_t *data, size_t size, GError **error)
{
    for (size_t have = 0; have < size;) {
        ssize_t result;

        if (gnutls_record_check_pending(tls_of(probe)) == 0 && !wait_for(probe, POLLIN))
            return fail(error, CAUSE_TIMEOUT, "the server did not answer after the handshake");
        result = gnutls_record_recv(tls_of(probe), data + have, size - have);
        if (result <= 0 && result != GNUTLS_E_AGAIN)
            return explain_record(probe, (int)result, error);
        have += (size_t)MAX(result, 0);
    }
    return true;
}

static const Transport plain = { send_plain, receive_plain };
static const Transport encrypted = { send_tls, receive_tls };

static bool not_rpc(GError **error)
{
    return fail(error, CAUSE_PROTOCOL_ERROR,
                "the answer is not RPC; is this an NFS server's port?");
}

/* Calls NFS's NULL procedure. @rest is the reply from its status on, within @buffer. */
static bool call_null(Probe *probe, const Transport *transport, uint32_t flavor,
                      uint8_t buffer[RPC_MAX_REPLY], Cursor *rest, GError **error)
{
    uint32_t call[] = { 0, RPC_XID, 0, 2, NFS_PROGRAM, 4, 0, flavor, 0, RPC_AUTH_NONE, 0 };
    uint32_t marker, xid, type;

    call[0] = RPC_LAST_FRAGMENT | (sizeof(call) - sizeof(call[0]));
    for (size_t i = 0; i < G_N_ELEMENTS(call); i++)
        call[i] = htonl(call[i]);
    if (!transport->send(probe, call, sizeof(call), error) ||
        !transport->receive(probe, (uint8_t *)&marker, sizeof(marker), error))
        return false;
    *rest = (Cursor){ buffer, ntohl(marker) ^ RPC_LAST_FRAGMENT };
    if (rest->size > RPC_MAX_REPLY)
        return not_rpc(error);
    if (!transport->receive(probe, buffer, rest->size, error))
        return false;
    return (cursor_number(rest, 4, &xid) && xid == RPC_XID && cursor_number(rest, 4, &type) &&
            type == RPC_REPLY) ||
           not_rpc(error);
}

bool probe_start_tls(Probe *probe, GError **error)
{
    uint8_t buffer[RPC_MAX_REPLY];
    uint32_t status, flavor;
    Cursor rest, verifier;

    if (!call_null(probe, &plain, RPC_AUTH_TLS, buffer, &rest, error))
        return false;
    if (cursor_number(&rest, 4, &status) && status == RPC_ACCEPTED &&
        cursor_number(&rest, 4, &flavor) && cursor_vector(&rest, 4, &verifier) &&
        verifier.size == strlen(STARTTLS) && memcmp(verifier.data, STARTTLS, verifier.size) == 0)
        return true;
    return fail(error, CAUSE_PEER_REFUSED,
                "the server speaks RPC but does not offer TLS; on Linux that takes 6.4 or later");
}

bool probe_shake_hands(Probe *probe, GError **error)
{
    g_autoptr(Context) context = context_new(probe->snapshot, NULL);
    g_auto(TrafficKeys) keys = { 0 };
    Session *session = session_new(context, &probe->params, probe->fd, &probe_hooks, probe);
    Step step;

    probe->session = session;
    session->psk = g_steal_pointer(&probe->psk);
    TEXT_SET(session->outcome.identity, probe->psk_identity);
    while ((step = handshake_step(session, &keys)) == STEP_READ || step == STEP_WRITE) {
        if (!wait_for(probe, step == STEP_READ ? POLLIN : POLLOUT)) {
            session_time_out(session);
            break;
        }
    }
    return step == STEP_DONE || session_failed(probe, error);
}

static bool initialize_nvme(Probe *probe, GError **error)
{
    const uint8_t request[NVME_IC_SIZE] = { [2] = NVME_IC_SIZE, [4] = NVME_IC_SIZE };
    uint8_t response[NVME_IC_SIZE];

    if (!send_tls(probe, request, sizeof(request), error) ||
        !receive_tls(probe, response, 1, error))
        return false;
    if (response[0] != NVME_ICRESP)
        return fail(error, CAUSE_PROTOCOL_ERROR, "the answer is not an NVMe/TCP ICResp");
    return receive_tls(probe, response + 1, sizeof(response) - 1, error);
}

bool probe_request(Probe *probe, GError **error)
{
    uint8_t buffer[RPC_MAX_REPLY];
    uint32_t status;
    Cursor rest;

    if (probe->params.mode == MODE_PSK) {
        if (!initialize_nvme(probe, error))
            return false;
    } else if (!call_null(probe, &encrypted, RPC_AUTH_NONE, buffer, &rest, error)) {
        return false;
    } else if (!cursor_number(&rest, 4, &status) || status != RPC_ACCEPTED) {
        return fail(error, CAUSE_PEER_REFUSED,
                    "the server took the handshake, but denied our call");
    }
    gnutls_bye(tls_of(probe), GNUTLS_SHUT_WR);
    return true;
}
