/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The edges of the handshake: datagrams from before and after it, and a lost final flight. */
#include <time.h>

#include "fixture.h"

LINK_FIXTURE(v12, KDTLS_1_2)
LINK_FIXTURE(v13, KDTLS_1_3)

static const uint8_t final_ack[18] = { 0, 16, [9] = 2, [17] = 1 };

static int set_flight(int fd, const void *flight, size_t len)
{
    return setsockopt(fd, SOL_KDTLS, KDTLS_FINAL_FLIGHT, flight, len);
}

static void start_with_flight(Link *link, const void *flight, size_t len)
{
    MUST(!attach(link->fd) && !set_flight(link->fd, flight, len));
    set_keys(link->fd, &link->tx, &link->rx);
}

static void repeat_flight_13(Link *link)
{
    link->rx.epoch = 2;
    peer_send(link, HANDSHAKE, "finished", 8);
    link->rx.epoch = 3;
}

static long now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

CASE(v13, only_the_peers_queued_datagrams_are_kept)
{
    static const char *const addresses[] = { "127.0.0.1", "::1", "::ffff:127.0.0.1" };

    for (size_t i = 0; i < ARRAY_SIZE(addresses); i++) {
        int server = bound_socket(addresses[i], SOCK_DGRAM);
        int client = bound_socket(addresses[i], SOCK_DGRAM);
        int stranger = bound_socket(addresses[i], SOCK_DGRAM);

        connect_to(client, server);
        connect_to(stranger, server);
        ASSERT_TRUE(say(client, "one") && say(stranger, "strange") && say(client, "two"));
        ASSERT_TRUE(hears(server, "one", MSG_PEEK));
        connect_to(server, client);
        ASSERT_EQ(0, attach(server));
        ASSERT_TRUE(say(client, "three"));
        EXPECT_TRUE(hears(server, "one", MARKED) && hears(server, "two", MARKED));
        EXPECT_TRUE(hears(server, "three", MARKED));
    }
}

CASE(v13, held_records_reach_the_consumer)
{
    Link *link = &self->link;
    struct kdtls_key rx = link->rx;

    ASSERT_EQ(0, attach(link->fd));
    EXPECT_EQ(EAGAIN, ERRNO_OF(hold(link->fd)));
    peer_say(link, "overtook");
    ASSERT_GT(recv(link->fd, NULL, 0, MARKED | MSG_PEEK | MSG_TRUNC), 8);
    ASSERT_EQ(0, hold(link->fd));
    EXPECT_EQ(POLLOUT, poll_now(link->fd));

    ASSERT_TRUE(say(link->peer, "last of the handshake"));
    peer_say(link, "unread");
    EXPECT_TRUE(hears(link->fd, "last of the handshake", MARKED));
    set_keys(link->fd, &link->tx, &rx);
    EXPECT_TRUE(hears(link->fd, "overtook", 0) && hears(link->fd, "unread", 0));
    EXPECT_EQ(EISCONN, ERRNO_OF(hold(link->fd)));
}

CASE(v13, holding_leaves_room_for_the_handshake)
{
    Link *link = &self->link;
    int held = 0, err;

    ASSERT_EQ(0, set_int(link->fd, SOL_SOCKET, SO_RCVBUF, 8192));
    ASSERT_EQ(0, attach(link->fd));
    do {
        ASSERT_TRUE(say(link->peer, "junk") && hears(link->fd, "junk", MARKED | MSG_PEEK));
        err = ERRNO_OF(hold(link->fd));
    } while (!err && ++held < 100);
    EXPECT_EQ(ENOBUFS, err);
    EXPECT_GT(held, 0);
    EXPECT_TRUE(say(link->peer, "finished") && hears(link->fd, "finished", MARKED));
}

CASE(v13, refused_port_fails_only_a_handshake)
{
    Link *link = &self->link;

    close(link->peer);
    ASSERT_EQ(0, attach(link->fd));
    ASSERT_EQ(5, send(link->fd, "hello", 5, MARKED));
    EXPECT_EQ(ECONNREFUSED, ERRNO_OF(recv(link->fd, NULL, 0, MARKED)));
    set_keys(link->fd, &link->tx, &link->rx);
    EXPECT_TRUE(say(link->fd, "one") && say(link->fd, "two"));
    EXPECT_EQ(POLLOUT, poll_now(link->fd));
}

CASE(v12, flight_answers_the_plaintext_part)
{
    static const uint8_t change_cipher_spec[] = { CHANGE_CIPHER_SPEC, 0xfe, 0xfd, [12] = 1, 1 };
    Link *link = &self->link;

    start_with_flight(link, "saved", 5);
    ASSERT_GT(send(link->peer, change_cipher_spec, sizeof(change_cipher_spec), 0), 0);
    EXPECT_TRUE(hears(link->peer, "saved", 0));
}

CASE(v12, flight_answers_finished)
{
    static const uint8_t finished[24] = { 20, 0, 0, 12, [11] = 12 };
    Link *link = &self->link;

    start_with_flight(link, "saved", 5);
    EXPECT_TRUE(nothing_delivered(link) && nothing_sent(link));
    peer_send(link, HANDSHAKE, finished, sizeof(finished));
    EXPECT_TRUE(hears(link->peer, "saved", 0));
    EXPECT_TRUE(nothing_delivered(link));
    EXPECT_EQ(EISCONN, ERRNO_OF(set_flight(link->fd, "late", 4)));
}

CASE(v13, flight_is_a_fresh_ack)
{
    Link *link = &self->link;
    const Record *record;

    link->tx.seq = 7;
    start_with_flight(link, final_ack, sizeof(final_ack));
    repeat_flight_13(link);
    record = peer_recv(link);
    EXPECT_EQ(ACK, record->type);
    EXPECT_EQ(7, record->seq);
    ASSERT_EQ(sizeof(final_ack), record->len);
    EXPECT_EQ(0, memcmp(record->data, final_ack, record->len));
    ASSERT_TRUE(say(link->fd, "next"));
    EXPECT_EQ(8, peer_recv(link)->seq);
}

CASE(v13, repeated_flight_is_acknowledged_by_its_new_numbers)
{
    Link *link = &self->link, handshake = *link;
    uint8_t wanted[18] = { 0, 16, [9] = 2, [17] = 41 };
    const Record *record;

    handshake.rx.secret[0] ^= 1;
    ASSERT_EQ(0, attach(link->fd));
    EXPECT_EQ(EINVAL, ERRNO_OF(set_key(link->fd, KDTLS_HANDSHAKE_KEY, &handshake.rx)));
    handshake.rx.epoch = 2;
    ASSERT_EQ(0, set_key(link->fd, KDTLS_HANDSHAKE_KEY, &handshake.rx));
    set_keys(link->fd, &link->tx, &link->rx);
    EXPECT_EQ(EISCONN, ERRNO_OF(set_key(link->fd, KDTLS_HANDSHAKE_KEY, &handshake.rx)));

    /* Whoever has the handshake's key may never have been authenticated. */
    peer_say(&handshake, "data");
    peer_send(&handshake, ALERT, "\1\0", 2);
    repeat_flight_13(link);
    EXPECT_TRUE(nothing_delivered(link) && nothing_sent(link));

    handshake.rx.seq = 41;
    peer_send_key_update(&handshake, true);
    record = peer_recv(link);
    EXPECT_EQ(ACK, record->type);
    EXPECT_EQ(0, memcmp(record->data, wanted, sizeof(wanted)));
    EXPECT_EQ(3, info(link->fd).rx_epoch);
}

CASE(v13, flight_is_rate_limited)
{
    Link *link = &self->link;
    long start = now_ms();

    start_with_flight(link, final_ack, sizeof(final_ack));
    while (counter("DtlsFinalFlightResent") < 5) {
        repeat_flight_13(link);
        ASSERT_TRUE(nothing_delivered(link));
    }
    /* Four pauses; the kernel's clock may tick as seldom as every 10 ms. */
    EXPECT_GE(now_ms() - start, 4 * 100 - 50);
}

CASE(v13, no_flight_no_answer)
{
    static const uint8_t large[KDTLS_MAX_FINAL_FLIGHT + 1];
    Link *link = &self->link;

    ASSERT_EQ(0, attach(link->fd));
    EXPECT_EQ(EINVAL, ERRNO_OF(set_flight(link->fd, large, sizeof(large))));
    EXPECT_EQ(EINVAL, ERRNO_OF(set_flight(link->fd, large, 0)));
    set_keys(link->fd, &link->tx, &link->rx);
    repeat_flight_13(link);
    EXPECT_TRUE(nothing_delivered(link) && nothing_sent(link));
    EXPECT_EQ(0, counter("DtlsFinalFlightResent"));
}

TEST_HARNESS_MAIN
