// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/tunnel/relay.h"

#include "kdtls/uapi/kdtls.h"

#include <errno.h>
#include <gnutls/gnutls.h>
#include <linux/tls.h>
#include <poll.h>
#include <stdint.h>
#include <sys/socket.h>
#include <unistd.h>

#define TYPE_ALERT 21
#define TYPE_DATA 23
#define LEVEL_WARNING 1
#define CLOSE_NOTIFY 0
#define USER_CANCELED 90

typedef struct {
    int fd;
    bool datagram;
    bool input_ended, sent_close, peer_closed;
    bool unreachable;
    size_t start, end; /* These mark what is still to be sent. */
    uint8_t pending[KDTLS_MAX_RECORD];
} Relay;

typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(1)];
} TypeMessage;

static bool is_transient(void)
{
    return errno == EAGAIN || errno == EINTR;
}

static bool read_input(Relay *relay, GError **error)
{
    ssize_t size = read(STDIN_FILENO, relay->pending, sizeof(relay->pending));

    if (size < 0) {
        if (!is_transient())
            return fail_errno(error, errno, "Cannot read standard input");
        return true;
    }
    relay->start = 0;
    relay->end = (size_t)size;
    relay->input_ended = size == 0;
    return true;
}

static ssize_t send_record(const Relay *relay, uint8_t type, const void *data, size_t size)
{
    TypeMessage control = { .header = { CMSG_LEN(1), SOL_TLS, TLS_SET_RECORD_TYPE } };
    struct iovec whole = { (void *)data, size };
    struct msghdr message = { .msg_iov = &whole, .msg_iovlen = 1 };

    if (type != TYPE_DATA) {
        *CMSG_DATA(&control.header) = type;
        message.msg_control = &control;
        message.msg_controllen = sizeof(control);
    }
    return sendmsg(relay->fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static bool send_data(Relay *relay, GError **error)
{
    int limit = KDTLS_MAX_RECORD;
    socklen_t limit_size = sizeof(limit);
    ssize_t sent = -1;

    if (!relay->datagram ||
        getsockopt(relay->fd, SOL_KDTLS, KDTLS_MAX_PAYLOAD, &limit, &limit_size) == 0)
        sent = send_record(relay, TYPE_DATA, relay->pending + relay->start,
                           MIN(relay->end - relay->start, (size_t)limit));
    /* EMSGSIZE means that the path MTU has just shrunk. */
    if (sent < 0) {
        if (is_transient() || (errno == EMSGSIZE && limit > 0))
            return true;
        return fail_errno(error, errno, "Cannot send");
    }
    relay->start += (size_t)sent;
    return true;
}

/* If this cannot be sent the peer is gone, and reading will tell whether it left in good order. */
static void send_close(Relay *relay)
{
    static const uint8_t alert[] = { LEVEL_WARNING, CLOSE_NOTIFY };

    relay->sent_close =
        send_record(relay, TYPE_ALERT, alert, sizeof(alert)) >= 0 || !is_transient();
}

static bool write_output(const uint8_t *data, size_t size, GError **error)
{
    struct pollfd output = { STDOUT_FILENO, POLLOUT, 0 };

    while (size > 0) {
        ssize_t written = write(STDOUT_FILENO, data, size);

        if (written >= 0) {
            data += written;
            size -= (size_t)written;
        } else if (!is_transient() || poll(&output, 1, -1) < 0) {
            return fail_errno(error, errno, "Cannot write standard output");
        }
    }
    return true;
}

static bool take_alert(Relay *relay, const uint8_t *alert, size_t size, GError **error)
{
    if (size < 2)
        return fail(error, CAUSE_PROTOCOL_ERROR, "The peer sent a malformed alert");
    relay->peer_closed = alert[1] == CLOSE_NOTIFY;
    if (relay->peer_closed || alert[1] == USER_CANCELED)
        return true;
    return fail(error, CAUSE_PEER_REFUSED, "The peer ended the connection with alert %u (%s)",
                alert[1], gnutls_alert_get_name(alert[1]) ?: "unknown");
}

/* UDP reports a closed port ahead of the records that came before, so those are read first. */
static bool take_error(Relay *relay, GError **error)
{
    if (errno == ECONNREFUSED && relay->datagram) {
        relay->unreachable = true;
        return true;
    }
    if (errno == EAGAIN && relay->unreachable)
        return fail(error, CAUSE_PEER_CLOSED, "The peer has gone, with no close_notify");
    if (errno == EKEYEXPIRED)
        return fail(error, CAUSE_UNSUPPORTED, "The peer changed its key, which only DTLS follows");
    if (is_transient() || errno == EMSGSIZE)
        return true;
    return fail_errno(error, errno, "Cannot receive");
}

static bool receive(Relay *relay, GError **error)
{
    static uint8_t data[KDTLS_MAX_RECORD];
    TypeMessage control = { .space = { 0 } };
    struct iovec whole = { data, sizeof(data) };
    struct msghdr message = { .msg_iov = &whole,
                              .msg_iovlen = 1,
                              .msg_control = &control,
                              .msg_controllen = sizeof(control) };
    ssize_t size = recvmsg(relay->fd, &message, MSG_DONTWAIT);
    uint8_t type = control.header.cmsg_level == SOL_TLS ? *CMSG_DATA(&control.header) : TYPE_DATA;

    if (size < 0)
        return take_error(relay, error);
    if (size == 0 && !relay->datagram)
        return fail(error, CAUSE_PEER_CLOSED,
                    "The connection ended with no close_notify, so the data may be incomplete");
    if (type == TYPE_ALERT)
        return take_alert(relay, data, (size_t)size, error);
    return type != TYPE_DATA || write_output(data, (size_t)size, error);
}

static bool take_turn(Relay *relay, GError **error)
{
    bool has_data = relay->start < relay->end;
    bool has_output = has_data || (relay->input_ended && !relay->sent_close);
    short events = (short)((has_output ? POLLOUT : 0) | (relay->peer_closed ? 0 : POLLIN));
    struct pollfd watched[] = {
        { has_data || relay->input_ended ? -1 : STDIN_FILENO, POLLIN, 0 },
        { events ? relay->fd : -1, events, 0 },
    };
    bool draining = relay->unreachable && !relay->peer_closed;

    if (poll(watched, G_N_ELEMENTS(watched), draining ? 0 : -1) < 0) {
        if (errno != EINTR)
            return fail_errno(error, errno, "Cannot wait for data");
        return true;
    }
    if (!relay->peer_closed && (draining || watched[1].revents & ~POLLOUT) &&
        !receive(relay, error))
        return false;
    if (watched[0].revents)
        return read_input(relay, error);
    if (!has_output || !(watched[1].revents & ~POLLIN))
        return true;
    if (has_data)
        return send_data(relay, error);
    send_close(relay);
    return true;
}

bool relay_run(int fd, bool datagram, GError **error)
{
    g_autofree Relay *relay = g_new0(Relay, 1);

    relay->fd = fd;
    relay->datagram = datagram;
    while (!relay->sent_close || !relay->peer_closed) {
        if (!take_turn(relay, error))
            return false;
        /* A person need not type an end of file to a peer that has finished. */
        if (relay->peer_closed && isatty(STDIN_FILENO))
            relay->input_ended = true;
    }
    return true;
}
