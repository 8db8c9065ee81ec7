/* SPDX-License-Identifier: GPL-2.0-or-later */
/* UDP_SEGMENT and UDP_GRO on a keyed socket. */
#include <netinet/udp.h>

#include "suites.h"

LINK_FIXTURE(v13, KDTLS_1_3)

static uint8_t out[65536], in[65536];

static void start(Link *link)
{
    for (size_t i = 0; i < sizeof(out); i++)
        out[i] = i % 251;
    set_mtu(1500);
    link_start(link);
    MUST(!set_int(link->peer, SOL_SOCKET, SO_RCVBUFFORCE, 1 << 22));
}

static bool peer_gets(Link *link, size_t len, size_t size)
{
    for (size_t at = 0; at < len; at += size) {
        const Record *record = peer_recv(link);

        if (record->len != (len - at < size ? len - at : size) ||
            memcmp(record->data, out + at, record->len) != 0)
            return false;
    }
    return true;
}

/* Sends the start of out[] as one packet. The record at @forged is damaged, if there is one. */
static void peer_send_batch(Link *link, size_t len, size_t size, size_t forged)
{
    static uint8_t packet[2 * MAX_DATAGRAM];
    size_t total = 0, first = 0;

    for (size_t at = 0; at < len; at += size, link->rx.seq++) {
        total +=
            wire_seal(&link->rx, DATA, out + at, len - at < size ? len - at : size, packet + total);
        first = first ? first : total;
        packet[total - 1] ^= at == forged;
    }
    MUST(send_segments(link->peer, packet, total, first) == total);
}

CASE(suite, send_is_cut_into_records)
{
    static const size_t cases[][2] = { { 60000, 1201 }, { 128, 1 }, { 650, 64 }, { 100, 1200 } };
    Link *link = &self->link;

    start(link);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        ASSERT_EQ(cases[i][0], send_segments(link->fd, out, cases[i][0], cases[i][1]));
        EXPECT_TRUE(peer_gets(link, cases[i][0], cases[i][1]));
    }
    EXPECT_TRUE(nothing_sent(link));
}

CASE(v13, segment_option_and_its_limits)
{
    Link *link = &self->link;

    EXPECT_EQ(0, attach(link->fd));
    EXPECT_EQ(ENOTCONN, ERRNO_OF(set_int(link->fd, SOL_UDP, UDP_SEGMENT, 100)));
    set_mtu(1500);
    link->tx.pad_to = 64;
    set_keys(link->fd, &link->tx, &link->rx);
    ASSERT_EQ(0, set_int(link->fd, SOL_UDP, UDP_SEGMENT, 100));
    EXPECT_EQ(100, get_int(link->fd, SOL_UDP, UDP_SEGMENT));
    for (int no_check = 0; no_check <= 1; no_check++) {
        ASSERT_EQ(0, set_int(link->fd, SOL_SOCKET, SO_NO_CHECK, no_check));
        ASSERT_EQ(1010, send(link->fd, out, 1010, 0));
        EXPECT_TRUE(peer_gets(link, 1010, 100));
    }
    EXPECT_EQ(EINVAL, ERRNO_OF(send(link->fd, out, 12801, 0)));
    EXPECT_EQ(EMSGSIZE, ERRNO_OF(send_segments(link->fd, out, 4000, 1500)));
    EXPECT_EQ(EMSGSIZE, ERRNO_OF(send_segments(link->fd, out, 65536, 1000)));
    EXPECT_EQ(EINVAL, ERRNO_OF(set_int(link->fd, SOL_UDP, UDP_SEGMENT, -1)));
    EXPECT_TRUE(nothing_sent(link));
}

CASE(suite, batch_is_read_in_one_call)
{
    Link *link = &self->link;
    int size;

    start(link);
    ASSERT_EQ(0, set_int(link->fd, SOL_UDP, UDP_GRO, 1));
    ASSERT_TRUE(nothing_delivered(link));
    peer_send_batch(link, 40100, 1001, SIZE_MAX);
    peer_say(link, "next");
    WAIT_FOR(counter("DtlsRxRecords") == 43);
    ASSERT_EQ(40100, recv_segments(link->fd, in, sizeof(in), &size));
    EXPECT_EQ(1001, size);
    EXPECT_EQ(0, memcmp(in, out, 40100));
    EXPECT_EQ(4, recv_segments(link->fd, in, sizeof(in), &size));
    EXPECT_EQ(0, size);
}

CASE(v13, a_forgery_costs_only_its_own_datagram)
{
    Link *link = &self->link;
    int size;

    start(link);
    ASSERT_EQ(0, set_int(link->fd, SOL_UDP, UDP_GRO, 1));
    peer_send_batch(link, 300, 100, 100);
    WAIT_FOR(counter("DtlsRxRecords") == 2);
    ASSERT_EQ(200, recv_segments(link->fd, in, sizeof(in), &size));
    EXPECT_EQ(0, memcmp(in + 100, out + 200, 100));
    EXPECT_EQ(1, counter("DtlsDecryptError"));
}

CASE(v13, records_are_joined_only_where_the_reader_can_tell)
{
    Link *link = &self->link;
    uint8_t type;
    int size;

    start(link);
    ASSERT_EQ(0, set_int(link->fd, SOL_UDP, UDP_GRO, 1));
    peer_send_batch(link, 14, 2, SIZE_MAX);
    peer_send(link, ALERT, "\1\132", 2);
    WAIT_FOR(counter("DtlsRxRecords") == 8);
    EXPECT_EQ(2, recv(link->fd, in, sizeof(in), 0));
    EXPECT_EQ(4, recv_segments(link->fd, in, 5, &size));
    ASSERT_EQ(0, set_int(link->fd, SOL_UDP, UDP_GRO, 0));
    EXPECT_EQ(2, recv_segments(link->fd, in, sizeof(in), &size));
    ASSERT_EQ(0, set_int(link->fd, SOL_UDP, UDP_GRO, 1));
    EXPECT_EQ(6, recv_segments(link->fd, in, sizeof(in), &size));
    EXPECT_EQ(2, recv_typed(link->fd, &type, in, sizeof(in)));
    EXPECT_EQ(ALERT, type);
}

CASE(v13, unread_batches_keep_no_key_update_out)
{
    Link *link = &self->link;

    start(link);
    ASSERT_EQ(0, set_int(link->fd, SOL_UDP, UDP_GRO, 1));
    ASSERT_TRUE(nothing_delivered(link));
    for (int sent = 1; sent <= 30; sent++) {
        peer_send_batch(link, 10000, 1000, SIZE_MAX);
        WAIT_FOR(counter("DtlsRxRecords") + counter("DtlsRxNoMemory") == 1 + 10 * sent);
    }
    EXPECT_GT(counter("DtlsRxNoMemory"), 0);
    peer_send_key_update(link, false);
    EXPECT_EQ(ACK, peer_recv(link)->type);
}

TEST_HARNESS_MAIN
