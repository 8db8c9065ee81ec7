/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Key updates, the ciphers' limits, and tickets. */
#include <netinet/udp.h>

#include "fixture.h"

#define GCM_LIMIT 23726566 /* records under one key: 2^24.5 */
#define RESERVE 4096       /* the last of them, which only the module's own records may use */

LINK_FIXTURE(v12, KDTLS_1_2)
LINK_FIXTURE(v13, KDTLS_1_3)

/* A KeyUpdate may be resent at any time. */
static const Record *recv_other(Link *link)
{
    const Record *record;

    while ((record = peer_recv(link))->type == HANDSHAKE)
        ;
    return record;
}

/* Returns its record's number. */
static uint64_t recv_key_update(Link *link, bool request_peer)
{
    uint8_t wanted[] = { 24, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 1, request_peer };
    const Record *record;

    while ((record = peer_recv(link))->type == DATA)
        ;
    put_be(wanted + 4, link->tx.message_seq, 2);
    MUST(record->type == HANDSHAKE && record->len == sizeof(wanted));
    MUST(!memcmp(record->data, wanted, sizeof(wanted)));
    return record->seq;
}

/* Acknowledges the module's KeyUpdate, drops what is left of its old epoch and follows it. */
static void complete_update(Link *link, uint64_t seq)
{
    uint8_t first;

    peer_send_ack(link, link->tx.epoch, seq);
    WAIT_FOR(info(link->fd).tx_epoch == link->tx.epoch + 1);
    while (recv(link->peer, &first, 1, MSG_PEEK | MSG_DONTWAIT) == 1 &&
           (first & 3) == (link->tx.epoch & 3))
        MUST(recv(link->peer, &first, 1, 0) == 1);
    wire_next_epoch(&link->tx);
    link->tx.message_seq++;
}

/* Whether the next record acknowledges the peer's last. */
static bool acknowledged(Link *link)
{
    const Record *record = recv_other(link);
    uint8_t wanted[18] = { 0, 16 };

    put_be(wanted + 2, link->rx.epoch, 8);
    put_be(wanted + 10, link->rx.seq - 1, 8);
    return record->type == ACK && record->len == 18 && !memcmp(record->data, wanted, 18);
}

CASE(v13, both_directions_through_all_epoch_bits)
{
    Link *link = &self->link;

    link->tx.message_seq = 254;
    link_start(link);
    for (int i = 0; i < 6; i++) {
        ASSERT_EQ(0, update_keys(link->fd, i % 2));
        complete_update(link, recv_key_update(link, i % 2));
        peer_send_key_update(link, false);
        ASSERT_TRUE(acknowledged(link));
        wire_next_epoch(&link->rx);
        ASSERT_TRUE(nothing_sent(link) && nothing_delivered(link));
    }
    EXPECT_EQ(9, info(link->fd).rx_epoch);
    EXPECT_EQ(6, counter("DtlsTxRekeyOk"));
    EXPECT_EQ(6, counter("DtlsRxRekeyOk"));
}

CASE(v13, old_key_until_acknowledged)
{
    Link *link = &self->link;
    uint64_t first;

    link_start(link);
    ASSERT_TRUE(nothing_sent(link));
    ASSERT_EQ(0, update_keys(link->fd, 0));
    first = recv_key_update(link, false);
    peer_send_ack(link, 3, first - 1);
    peer_send_ack(link, 3, first + 1000);
    peer_send_ack(link, 2, first);
    ASSERT_TRUE(nothing_delivered(link));
    ASSERT_TRUE(say(link->fd, "old"));
    EXPECT_EQ(DATA, recv_other(link)->type);

    EXPECT_GT(recv_key_update(link, false), first);
    EXPECT_GE(counter("DtlsTxRekeyResent"), 1);
    complete_update(link, first);
    EXPECT_TRUE(nothing_sent(link));
}

CASE(v13, one_update_at_a_time)
{
    Link *link = &self->link;

    link_start(link);
    ASSERT_EQ(0, update_keys(link->fd, 0));
    recv_key_update(link, false);
    ASSERT_EQ(0, update_keys(link->fd, 1));
    complete_update(link, recv_key_update(link, false));
    complete_update(link, recv_key_update(link, true));
    EXPECT_TRUE(nothing_sent(link));
}

CASE(v13, peer_repeats_and_reorders)
{
    Link *link = &self->link, late;

    link_start(link);
    for (int i = 0; i < 2; i++) {
        peer_send_key_update(link, false);
        ASSERT_TRUE(acknowledged(link));
    }
    EXPECT_EQ(4, info(link->fd).rx_epoch);
    EXPECT_TRUE(nothing_delivered(link));

    late = *link;
    wire_next_epoch(&link->rx);
    EXPECT_TRUE(nothing_delivered(link));
    EXPECT_TRUE(nothing_delivered(&late));
    peer_send_numbered(&late, late.rx.seq - 1, "replayed across the update");

    peer_send_key_update(link, false);
    ASSERT_TRUE(acknowledged(link));
    peer_say(&late, "two epochs old");
    EXPECT_TRUE(nothing_delivered(link));
    EXPECT_EQ(1, counter("DtlsRxReplay"));
    EXPECT_EQ(1, counter("DtlsRxNoKey"));
}

CASE(v13, peer_requests_an_update)
{
    Link *link = &self->link;

    link_start(link);
    peer_send_key_update(link, true);
    ASSERT_TRUE(acknowledged(link));
    complete_update(link, recv_key_update(link, false));
    EXPECT_TRUE(nothing_sent(link));
}

CASE(v13, bad_messages_are_not_acknowledged)
{
    static const uint8_t bad[][13] = {
        { 24, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 1, 2 }, /* no such request */
        { 24, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 1, 0 }, /* too long */
        { 24, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 1, 0 }, /* beyond its end */
        { 4, 0, 0, 9, 0, 0, 0, 0, 0, 0, 0, 9, 0 },  /* beyond the record */
        { 13, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 1, 0 }, /* CertificateRequest */
    };
    Link *link = &self->link;

    link_start(link);
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        peer_send(link, HANDSHAKE, bad[i], sizeof(bad[i]));
    peer_send(link, ACK, "\0\20short", 7);
    EXPECT_TRUE(nothing_delivered(link) && nothing_sent(link));
    EXPECT_EQ(ARRAY_SIZE(bad) + 1, counter("DtlsRxUnexpected"));
    EXPECT_EQ(3, info(link->fd).rx_epoch);
}

CASE(v13, tickets_are_acknowledged)
{
    /* A whole ticket, then a fragment of another. */
    static const uint8_t tickets[] = { 4, 0, 0, 1, 0, 5, 0, 0, 0, 0, 0, 1, 'a',
                                       4, 0, 1, 0, 0, 6, 0, 0, 7, 0, 0, 1, 'b' };
    Link *link = &self->link;

    link_start(link);
    peer_send(link, HANDSHAKE, tickets, sizeof(tickets));
    EXPECT_TRUE(acknowledged(link));
    EXPECT_TRUE(nothing_delivered(link));
    EXPECT_EQ(2, counter("DtlsRxTickets"));
}

CASE(v13, updates_before_the_limit)
{
    static const uint64_t limits[] = { GCM_LIMIT, GCM_LIMIT, 1ULL << 48, 1 << 23 };

    for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
        Link link;

        link_open(&link, "::1", KDTLS_1_3, KDTLS_AES_128_GCM + i);
        link.tx.seq = limits[i] / 2 - 2;
        link_start(&link);
        ASSERT_TRUE(nothing_sent(&link) && nothing_sent(&link));
        ASSERT_TRUE(say(link.fd, "halfway"));
        complete_update(&link, recv_key_update(&link, false));
        EXPECT_TRUE(nothing_sent(&link));
        link_close(&link);
    }
    EXPECT_EQ(ARRAY_SIZE(limits), counter("DtlsTxRekeyOk"));
}

CASE(v13, stops_at_the_limit_until_acknowledged)
{
    Link *link = &self->link;

    link->tx.seq = GCM_LIMIT - RESERVE - 1;
    link_start(link);
    EXPECT_TRUE(say(link->fd, "last"));
    EXPECT_EQ(EKEYEXPIRED, ERRNO_OF(send(link->fd, "x", 1, 0)));
    complete_update(link, recv_key_update(link, false));
    EXPECT_TRUE(nothing_sent(link));
}

CASE(v12, never_wraps_or_updates)
{
    Link *link = &self->link;

    link->tx.seq = (1ULL << 48) - 1;
    link_start(link);
    EXPECT_EQ(EOPNOTSUPP, ERRNO_OF(update_keys(link->fd, 0)));
    EXPECT_TRUE(nothing_sent(link));
    EXPECT_EQ(EKEYEXPIRED, ERRNO_OF(send(link->fd, "x", 1, 0)));
}

CASE(v13, updates_outlast_a_shutdown)
{
    Link *link = &self->link;

    link_start(link);
    ASSERT_EQ(0, shutdown(link->fd, SHUT_WR));
    EXPECT_EQ(EPIPE, ERRNO_OF(send(link->fd, "x", 1, 0)));
    peer_send_key_update(link, true);
    ASSERT_TRUE(acknowledged(link));
    complete_update(link, recv_key_update(link, false));
}

/* The first KeyUpdate arrives, and not only a later try. */
CASE(v13, update_waits_for_a_full_send_buffer)
{
    static const char data[1000];
    Link *link = &self->link;
    uint64_t seq;

    run("tc qdisc add dev lo root tbf rate 8bit burst 2000 limit 9000000");
    link_start(link);
    while (send(link->fd, data, sizeof(data), MSG_DONTWAIT) > 0)
        ;
    seq = info(link->fd).tx_seq;
    ASSERT_EQ(0, update_keys(link->fd, 0));
    WAIT_FOR(info(link->fd).tx_seq > seq);
    run("tc qdisc del dev lo root");
    EXPECT_EQ(seq, recv_key_update(link, false));
}

/* tests/vm/test_kselftest.py runs these only with --long. */
LINK_FIXTURE(slow, KDTLS_1_3)

/* CCM allows 2^23.5 attempts, and a forgery is tried under two sequence numbers. */
TEST_F_TIMEOUT(slow, forgeries_bring_an_update, 1500)
{
    static uint8_t datagram[64][22];
    Link *link = &self->link;
    long sent = 0;

    link->tx.cipher = link->rx.cipher = KDTLS_AES_128_CCM;
    link_start(link);
    ASSERT_EQ(0, set_int(link->fd, SOL_UDP, UDP_GRO, 1));
    for (size_t i = 0; i < ARRAY_SIZE(datagram); i++)
        memcpy(datagram[i], (uint8_t[]){ 0x2f, 0, 0, 0, 17 }, 5);
    for (; sent < 11863283 / 4; sent += ARRAY_SIZE(datagram)) {
        ASSERT_EQ(POLLOUT, poll_now(link->peer));
        ASSERT_EQ(sizeof(datagram),
                  send_segments(link->peer, datagram, sizeof(datagram), sizeof(*datagram)));
        ASSERT_TRUE(nothing_delivered(link));
    }
    recv_key_update(link, true);
    EXPECT_EQ(sent, counter("DtlsDecryptError"));
}

CASE(slow, older_epoch_expires)
{
    Link *link = &self->link, late;

    link_start(link);
    peer_send_key_update(link, false);
    ASSERT_TRUE(acknowledged(link));
    late = *link;
    wire_next_epoch(&link->rx);
    ASSERT_TRUE(nothing_delivered(link) && nothing_delivered(&late));
    sleep(31);
    peer_say(&late, "too late");
    EXPECT_TRUE(nothing_delivered(link));
}

TEST_HARNESS_MAIN
