// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads datagrams through kdtls, and packs records into them. */
#include "tls/wire/wire.h"

#include "base/direct.h"
#include "kdtls/uapi/kdtls.h"

#include <errno.h>
#include <sys/socket.h>

#define DATAGRAMS_PER_TURN 32

/* A side has at most two large flights. Any more are repeats, which the path may have dropped. */
#define LARGE_TURNS 3

#define FLAGS (KDTLS_MSG_HANDSHAKE | MSG_DONTWAIT)

Wire *wire_new(int fd)
{
    Wire *wire = g_new0(Wire, 1);

    wire->fd = fd;
    wire->mtu = WIRE_MTU;
    wire->budget = DATAGRAMS_PER_TURN;
    wire->input = g_byte_array_new();
    wire->output = g_byte_array_new();
    return wire;
}

void wire_free(Wire *wire)
{
    g_byte_array_unref(wire->input);
    g_byte_array_unref(wire->output);
    g_free(wire);
}

/* Other errors, such as a full queue or a route that is down, can pass. */
static void note_errno(Wire *wire)
{
    if (errno == ECONNREFUSED || errno == ENOTCONN || errno == EISCONN || errno == EPIPE)
        wire->errnum = errno;
}

static bool may_be_for_consumer(Cursor datagram)
{
    Record record;

    while (record_take(&datagram, &record)) {
        if (record.type == CONTENT_HIDDEN ? record.epoch == EPOCH_DATA
                                          : record.epoch > 0 && record.type != CONTENT_HANDSHAKE)
            return true;
    }
    return false;
}

static void take_off_socket(Wire *wire)
{
    /* With ENOBUFS, kdtls has dropped the datagram. */
    if (may_be_for_consumer(wire->unread) &&
        (direct_setsockopt(wire->fd, SOL_KDTLS, KDTLS_HOLD, "", 0) == 0 || errno == ENOBUFS))
        return;
    if (recv(wire->fd, NULL, 0, FLAGS) < 0)
        note_errno(wire);
}

void wire_feed(Wire *wire, Cursor datagram)
{
    wire->heard = true;
    g_byte_array_append(g_byte_array_set_size(wire->input, 0), datagram.data,
                        (unsigned)datagram.size);
    wire->unread = (Cursor){ wire->input->data, wire->input->len };
}

/*
 * Returns false once the socket is drained. An error is reported ahead of the datagrams that came
 * first.
 */
static bool receive(Wire *wire)
{
    static uint8_t room[UINT16_MAX];
    ssize_t size = recv(wire->fd, room, sizeof(room), FLAGS | MSG_PEEK);

    if (size < 0) {
        note_errno(wire);
        return errno != EAGAIN && errno != ENOTCONN && errno != EISCONN;
    }
    wire_feed(wire, (Cursor){ room, (size_t)size });
    take_off_socket(wire);
    return true;
}

bool wire_peek(Wire *wire, Record *record)
{
    for (;;) {
        Cursor rest = wire->unread;

        if (!record_take(&rest, record)) {
            if (wire->fd < 0 || wire->budget == 0 || !receive(wire))
                return false;
            wire->budget--;
        } else if (record->type == CONTENT_DATA) {
            wire->unread = rest;
        } else {
            return true;
        }
    }
}

bool wire_read(Wire *wire, Record *record)
{
    if (!wire_peek(wire, record))
        return false;
    wire->records++;
    return record_take(&wire->unread, record);
}

void wire_unread(Wire *wire, const GByteArray *record)
{
    GByteArray *input = g_byte_array_new();

    g_byte_array_append(input, record->data, record->len);
    g_byte_array_append(input, wire->unread.data, (unsigned)wire->unread.size);
    g_byte_array_unref(wire->input);
    wire->input = input;
    wire->unread = (Cursor){ input->data, input->len };
}

void wire_retract(Wire *wire)
{
    g_byte_array_set_size(wire->output, 0);
}

static void flush(Wire *wire)
{
    struct iovec whole = { wire->output->data, wire->output->len };
    struct msghdr message = { .msg_iov = &whole, .msg_iovlen = 1 };

    if (wire->fd < 0)
        return;
    wire->sent_large |= whole.iov_len > WIRE_NARROW_MTU;
    if (whole.iov_len > 0 && sendmsg(wire->fd, &message, FLAGS | MSG_NOSIGNAL) < 0)
        note_errno(wire);
    wire_retract(wire);
}

void wire_write(Wire *wire, const void *records, size_t size)
{
    if (wire->output->len + size > wire->mtu)
        flush(wire);
    g_byte_array_append(wire->output, records, (unsigned)size);
}

bool wire_end_turn(Wire *wire)
{
    bool spent = wire->budget == 0;

    flush(wire);
    wire->large_turns += wire->sent_large;
    wire->sent_large = false;
    if (wire->large_turns >= LARGE_TURNS)
        wire->mtu = WIRE_NARROW_MTU;
    wire->budget = DATAGRAMS_PER_TURN;
    return spent;
}
