/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The ways in which a session ends, and how a program hears of them. */
#include "fixture.h"

LINK_FIXTURE(v13, KDTLS_1_3)

static bool stays_dead(int fd, int error)
{
    MUST(await(fd, 0) == (POLLERR | POLLHUP));
    MUST(get_int(fd, SOL_SOCKET, SO_ERROR) == error);
    for (int i = 0; i < 2; i++)
        MUST(ERRNO_OF(recv(fd, NULL, 0, 0)) == error && ERRNO_OF(send(fd, "x", 1, 0)) == error);
    return get_int(fd, SOL_KDTLS, KDTLS_ERROR) == error && info(fd).state == KDTLS_STATE_FAILED &&
           await(fd, 0) == (POLLERR | POLLHUP);
}

CASE(v13, killed_session_stays_dead_and_frees_its_port)
{
    struct sockaddr_in address = { AF_INET, htons(4433), { htonl(INADDR_LOOPBACK) } };
    int listener = socket(AF_INET, SOCK_DGRAM, 0);
    Link *link = &self->link;

    close(link->fd);
    link->fd = socket(AF_INET, SOCK_DGRAM, 0);
    for (int i = 0; i < 2; i++) {
        int fd = i ? link->fd : listener;

        MUST(fd >= 0);
        ASSERT_EQ(0, set_int(fd, SOL_SOCKET, SO_REUSEADDR, 1));
        ASSERT_EQ(0, bind(fd, (struct sockaddr *)&address, sizeof(address)));
    }
    connect_to(link->fd, link->peer);
    connect_to(link->peer, link->fd);
    link_start(link);
    peer_say(link, "unread");
    await(link->fd, POLLIN);
    EXPECT_EQ(0, get_int(link->fd, SOL_KDTLS, KDTLS_ERROR));

    run("ss -K -u state established sport = :4433 >/dev/null");
    EXPECT_TRUE(stays_dead(link->fd, ECONNABORTED));
    ASSERT_TRUE(say(link->peer, "hello again"));
    await(listener, POLLIN);
    EXPECT_TRUE(hears(listener, "hello again", 0));
}

CASE(v13, only_authentic_records_put_off_the_idle_timeout)
{
    struct pollfd ended = { self->link.fd };
    Link *link = &self->link;

    link_start(link);
    EXPECT_EQ(EINVAL, ERRNO_OF(set_int(link->fd, SOL_KDTLS, KDTLS_IDLE_TIMEOUT, -1)));
    ASSERT_EQ(0, set_int(link->fd, SOL_KDTLS, KDTLS_IDLE_TIMEOUT, 2500));
    for (int i = 0; i < 35; i++)
        ASSERT_TRUE(poll(&ended, 1, 100) == 0 && nothing_delivered(link));
    for (int i = 0; poll(&ended, 1, 100) == 0; i++) {
        ASSERT_LT(i, 10 * PATIENCE_S);
        say(link->peer, "/ forged, and long enough to be tried");
    }
    EXPECT_TRUE(stays_dead(link->fd, ETIMEDOUT));
}

CASE(v13, data_after_close_notify_is_dropped)
{
    Link *link = &self->link;
    uint8_t type, body[9];

    link_start(link);
    peer_send(link, ALERT, "\1\132", 2);
    ASSERT_EQ(2, recv_typed(link->fd, &type, body, sizeof(body)));
    EXPECT_EQ(POLLOUT, await(link->fd, POLLOUT | POLLRDHUP));

    link->rx.seq = 10;
    peer_send(link, ALERT, "\1\0", 2);
    EXPECT_EQ(POLLRDHUP, await(link->fd, POLLRDHUP));
    peer_say(link, "after");
    peer_send_numbered(link, 9, "delayed");
    EXPECT_EQ(2, recv_typed(link->fd, &type, body, sizeof(body)));
    EXPECT_TRUE(hears(link->fd, "delayed", 0));
    EXPECT_EQ(1, counter("DtlsRxUnexpected"));
    EXPECT_TRUE(nothing_sent(link));
}

TEST_HARNESS_MAIN
