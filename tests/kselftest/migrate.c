/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A peer with a Connection ID that changes its address. */
#include <netinet/udp.h>

#include "fixture.h"

#define PATH_CHECK 27

enum {
    CHALLENGE,
    RESPONSE
};

/* `moved` is the same session as `link`, with the peer at another port. */
FIXTURE(roam)
{
    Link link, moved;
    int listener;
};

FIXTURE_VARIANT(roam)
{
    const char *address;
};

/* clang-format off */
FIXTURE_VARIANT_ADD(roam, ipv4) { "127.0.0.1" };
FIXTURE_VARIANT_ADD(roam, ipv6) { "::1" };
FIXTURE_VARIANT_ADD(roam, mapped) { "::ffff:127.0.0.1" };
/* clang-format on */

FIXTURE_SETUP(roam)
{
    struct sockaddr_storage address = { 0 };
    socklen_t len = sizeof(address);
    Link *link = &self->link;

    isolate();
    link_open(link, variant->address, KDTLS_1_3, KDTLS_AES_128_GCM);
    MUST(!getsockname(link->fd, (struct sockaddr *)&address, &len));
    self->listener = socket(address.ss_family, SOCK_DGRAM, 0);
    MUST(!set_int(link->fd, SOL_SOCKET, SO_REUSEADDR, 1));
    MUST(!set_int(self->listener, SOL_SOCKET, SO_REUSEADDR, 1));
    MUST(self->listener >= 0 && !bind(self->listener, (struct sockaddr *)&address, len));
    link->rx.cid_len = 4;
    memcpy(link->rx.cid, "ours", 4);
    link_start(link);
    MUST(!set_int(link->fd, SOL_KDTLS, KDTLS_MIGRATE, self->listener));
    MUST(nothing_delivered(link));
    self->moved = *link;
    self->moved.peer = bound_socket(variant->address, SOCK_DGRAM);
    self->moved.rx.seq = 100;
    connect_to(self->moved.peer, link->fd);
}

FIXTURE_TEARDOWN(roam)
{
    link_close(&self->link);
}

static void take_challenge(Link *link, uint8_t response[9])
{
    const Record *record = peer_recv(link);

    MUST(record->type == PATH_CHECK && record->len == 9 && record->data[0] == CHALLENGE);
    memcpy(response, record->data, 9);
    response[0] = RESPONSE;
}

CASE(roam, moves_once_the_new_path_has_answered)
{
    Link *link = &self->link, *moved = &self->moved;
    uint8_t response[9];

    ASSERT_TRUE(nothing_delivered(moved));
    take_challenge(moved, response);
    EXPECT_TRUE(nothing_sent(link));

    /* Neither the right cookie from elsewhere nor a wrong one from there will do. */
    peer_send(link, PATH_CHECK, response, sizeof(response));
    response[8] ^= 1;
    peer_send(moved, PATH_CHECK, response, sizeof(response));
    response[8] ^= 1;
    EXPECT_TRUE(nothing_delivered(link) && nothing_sent(link));
    EXPECT_EQ(0, counter("DtlsMigrated"));

    peer_send(moved, PATH_CHECK, response, sizeof(response));
    WAIT_FOR(counter("DtlsMigrated") == 1);
    while (recv(moved->peer, NULL, 0, MSG_DONTWAIT) == 0)
        ;
    EXPECT_TRUE(nothing_sent(moved) && nothing_delivered(moved));
    EXPECT_EQ(POLLOUT, poll_now(link->peer));
}

CASE(roam, only_the_newest_authentic_record_starts_a_check)
{
    Link *link = &self->link, *moved = &self->moved;

    peer_send_numbered(link, 200, "newest");
    ASSERT_TRUE(hears(link->fd, "newest", 0));
    peer_send_numbered(moved, 200, "replayed");
    moved->rx.seq = 150;
    ASSERT_TRUE(nothing_delivered(moved));
    moved->rx.secret[0] ^= 1;
    peer_send_numbered(moved, 300, "forged");
    EXPECT_TRUE(nothing_delivered(link));
    EXPECT_EQ(POLLOUT, poll_now(moved->peer));
}

CASE(roam, the_rest_is_left_to_the_program)
{
    Link *moved = &self->moved;

    ASSERT_TRUE(say(moved->peer, "a new client"));
    EXPECT_TRUE(hears(self->listener, "a new client", 0));
    moved->rx.cid[3] ^= 1;
    peer_say(moved, "another ID");
    EXPECT_GT(recv(self->listener, NULL, 0, MSG_TRUNC), 10);
    moved->rx.cid[3] ^= 1;
    close(self->link.fd);
    peer_say(moved, "after the close");
    EXPECT_GT(recv(self->listener, NULL, 0, MSG_TRUNC), 10);
}

CASE(roam, answers_a_challenge)
{
    const Record *record;

    peer_send(&self->link, PATH_CHECK, "\0a cookie", 9);
    record = peer_recv(&self->link);
    EXPECT_EQ(PATH_CHECK, record->type);
    EXPECT_EQ(0, memcmp(record->data, "\1a cookie", 9));
}

CASE(roam, wrong_sockets)
{
    int fd = self->link.fd;
    Link plain;

    EXPECT_EQ(EBUSY, ERRNO_OF(set_int(fd, SOL_KDTLS, KDTLS_MIGRATE, self->listener)));
    EXPECT_EQ(EINVAL, ERRNO_OF(set_int(fd, SOL_KDTLS, KDTLS_MIGRATE, self->moved.peer)));
    EXPECT_EQ(EBADF, ERRNO_OF(set_int(fd, SOL_KDTLS, KDTLS_MIGRATE, 999)));
    link_open(&plain, variant->address, KDTLS_1_3, KDTLS_AES_128_GCM);
    link_start(&plain);
    EXPECT_EQ(EINVAL, ERRNO_OF(set_int(plain.fd, SOL_KDTLS, KDTLS_MIGRATE, plain.fd)));

    /* The program may close its socket first. */
    close(self->listener);
    EXPECT_TRUE(nothing_delivered(&self->link));
}

TEST_HARNESS_MAIN
