/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The system calls on a keyed socket. */
#include <fcntl.h>
#include <linux/sock_diag.h>
#include <netinet/udp.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>

#include "suites.h"

#define FILE_SIZE 150001

LINK_FIXTURE(v13, KDTLS_1_3)

static uint8_t buffer[FILE_SIZE];

static int make_file(void)
{
    int file = memfd_create("data", 0);

    for (size_t i = 0; i < FILE_SIZE; i++)
        buffer[i] = i % 251;
    MUST(pwrite(file, buffer, FILE_SIZE, 0) == FILE_SIZE);
    return file;
}

/* Receives that part of the buffer. Returns the size of the largest record. */
static size_t peer_recv_stream(Link *link, size_t start, size_t end)
{
    size_t largest = 0;

    while (start < end) {
        const Record *record = peer_recv(link);

        MUST(record->type == DATA && record->len && record->len <= end - start);
        MUST(!memcmp(record->data, buffer + start, record->len));
        start += record->len;
        largest = record->len > largest ? record->len : largest;
    }
    return largest;
}

static uint32_t memory(int fd, int which)
{
    uint32_t values[SK_MEMINFO_VARS];
    socklen_t len = sizeof(values);

    MUST(!getsockopt(fd, SOL_SOCKET, SO_MEMINFO, values, &len));
    return values[which];
}

CASE(suite, path_mtu)
{
    int headers = strcmp(variant->address, "::1") ? 28 : 48;
    Link *link = &self->link;

    link_start(link);
    EXPECT_EQ(KDTLS_MAX_RECORD, max_payload(link->fd));
    for (int mtu = 1300; mtu <= 1500; mtu += 200) {
        int size;

        set_mtu(mtu);
        size = max_payload(link->fd);
        EXPECT_EQ(EMSGSIZE, ERRNO_OF(send(link->fd, buffer, size + 1, 0)));
        ASSERT_EQ(size, send(link->fd, buffer, size, 0));
        EXPECT_EQ(mtu - headers, recv(link->peer, NULL, 0, MSG_TRUNC));
    }
}

/* The route's MTU stands for what an ICMP "too big" has said. */
CASE(v13, path_mtu_discovery_as_for_udp)
{
    Link *link = &self->link;

    set_mtu(1500);
    run("ip route change local 127.0.0.1 dev lo table local mtu 1000");
    link_start(link);
    EXPECT_EQ(EMSGSIZE, ERRNO_OF(send(link->fd, buffer, 1200, 0)));
    ASSERT_EQ(0, set_int(link->fd, SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE));
    ASSERT_EQ(1200, send(link->fd, buffer, 1200, 0));
    EXPECT_EQ(1200, peer_recv(link)->len);
    EXPECT_EQ(EMSGSIZE, ERRNO_OF(send(link->fd, buffer, 3000, 0)));
    ASSERT_EQ(0, set_int(link->fd, SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DONT));
    ASSERT_EQ(3000, send(link->fd, buffer, 3000, 0));
    EXPECT_EQ(3000, peer_recv(link)->len);
    EXPECT_EQ(EMSGSIZE, ERRNO_OF(send(link->fd, buffer, KDTLS_MAX_RECORD + 1, 0)));
}

CASE(suite, sendfile)
{
    Link *link = &self->link;
    int file = make_file();

    ASSERT_EQ(0, set_int(link->peer, SOL_SOCKET, SO_RCVBUFFORCE, 1 << 22));
    link_start(link);
    for (int mtu = 1300; mtu < 65536; mtu *= 3) {
        off_t start = 13;

        set_mtu(mtu);
        ASSERT_EQ(FILE_SIZE - 13, sendfile(link->fd, file, &start, FILE_SIZE));
        EXPECT_EQ(max_payload(link->fd), peer_recv_stream(link, 13, FILE_SIZE));
    }
    EXPECT_TRUE(nothing_sent(link));
}

/* UDP cannot segment without checksums, and padding must not break a batch either. */
CASE(v13, sendfile_in_unusual_settings)
{
    Link *link = &self->link;
    int file = make_file();

    set_mtu(1500);
    link->tx.pad_to = 512;
    link_start(link);
    for (int no_check = 0; no_check <= 1; no_check++) {
        off_t start = 0;

        ASSERT_EQ(0, set_int(link->fd, SOL_SOCKET, SO_NO_CHECK, no_check));
        ASSERT_EQ(20000, sendfile(link->fd, file, &start, 20000));
        EXPECT_EQ(max_payload(link->fd), peer_recv_stream(link, 0, 20000));
    }
}

CASE(v13, splice_both_ways)
{
    Link *link = &self->link;
    int pipes[2];

    link_start(link);
    ASSERT_EQ(0, pipe(pipes));
    peer_say(link, "echo");
    ASSERT_EQ(4, splice(link->fd, NULL, pipes[1], NULL, 4096, 0));
    ASSERT_EQ(4, splice(pipes[0], NULL, link->fd, NULL, 4096, SPLICE_F_MORE));
    EXPECT_TRUE(peer_hears(link, "echo"));
}

CASE(v13, peers_record_limit)
{
    Link *link = &self->link;
    int file = make_file();

    link_start(link);
    EXPECT_EQ(EINVAL, ERRNO_OF(set_int(link->fd, SOL_KDTLS, KDTLS_MAX_PAYLOAD, 62)));
    EXPECT_EQ(EINVAL, ERRNO_OF(set_int(link->fd, SOL_KDTLS, KDTLS_MAX_PAYLOAD, 16385)));
    ASSERT_EQ(0, set_int(link->fd, SOL_KDTLS, KDTLS_MAX_PAYLOAD, 63));
    EXPECT_EQ(EMSGSIZE, ERRNO_OF(send(link->fd, buffer, 64, 0)));
    ASSERT_EQ(0, set_int(link->peer, SOL_SOCKET, SO_RCVBUFFORCE, 1 << 22));
    ASSERT_EQ(10000, sendfile(link->fd, file, NULL, 10000));
    EXPECT_EQ(63, peer_recv_stream(link, 0, 10000));
}

CASE(v13, short_reads_and_peeks)
{
    Link *link = &self->link;
    struct sockaddr_in from = { 0 }, peer = { 0 };
    struct iovec vec = { buffer, 4 };
    struct msghdr msg = { &from, sizeof(from), &vec, 1 };
    socklen_t len = sizeof(peer);
    int next;

    link_start(link);
    peer_say(link, "0123456789");
    peer_say(link, "second");
    EXPECT_EQ(10, recv(link->fd, NULL, 0, MSG_PEEK | MSG_TRUNC));
    EXPECT_EQ(2, recv(link->fd, buffer, 2, MSG_PEEK));
    ASSERT_EQ(0, ioctl(link->fd, FIONREAD, &next));
    EXPECT_EQ(10, next);

    EXPECT_EQ(4, recvmsg(link->fd, &msg, 0));
    EXPECT_EQ(MSG_TRUNC, msg.msg_flags);
    EXPECT_EQ(0, memcmp(buffer, "0123\0", 5));
    ASSERT_EQ(0, getsockname(link->peer, (struct sockaddr *)&peer, &len));
    EXPECT_EQ(0, memcmp(&from, &peer, sizeof(peer)));
    EXPECT_TRUE(hears(link->fd, "second", 0));
    EXPECT_EQ(EAGAIN, ERRNO_OF(recv(link->fd, buffer, 1, MSG_DONTWAIT)));
}

CASE(v13, poll_reports_only_what_can_be_read)
{
    struct epoll_event event = { .events = EPOLLIN | EPOLLET };
    Link *link = &self->link;
    int epoll = epoll_create1(0);

    link_start(link);
    ASSERT_EQ(0, epoll_ctl(epoll, EPOLL_CTL_ADD, link->fd, &event));
    ASSERT_TRUE(say(link->peer, "/ looks like the start of a record"));
    WAIT_FOR(rejected() == 1);
    EXPECT_EQ(POLLOUT, poll_now(link->fd));

    peer_say(link, "");
    EXPECT_EQ(1, epoll_wait(epoll, &event, 1, PATIENCE_S * 1000));
    EXPECT_EQ(POLLIN | POLLOUT, poll_now(link->fd));
    EXPECT_TRUE(hears(link->fd, "", 0));
    EXPECT_EQ(POLLOUT, poll_now(link->fd));
}

CASE(v13, timeout_and_shutdown)
{
    struct timeval brief = { 0, 20000 };
    Link *link = &self->link;

    link_start(link);
    ASSERT_EQ(0, setsockopt(link->fd, SOL_SOCKET, SO_RCVTIMEO, &brief, sizeof(brief)));
    EXPECT_EQ(EAGAIN, ERRNO_OF(recv(link->fd, buffer, 1, 0)));
    ASSERT_EQ(0, shutdown(link->fd, SHUT_RDWR));
    EXPECT_EQ(0, recv(link->fd, buffer, 1, 0));
    EXPECT_TRUE(poll_now(link->fd) & POLLIN);
    EXPECT_EQ(EPIPE, ERRNO_OF(send(link->fd, "x", 1, MSG_NOSIGNAL)));
}

CASE(v13, vectors_and_batches)
{
    struct iovec out[] = { { "on", 2 }, { "e", 1 }, { "two", 3 } };
    struct iovec in[] = { { buffer, 1 }, { buffer + 1, 2 }, { buffer + 3, 9 } };
    struct mmsghdr sends[] = { { { NULL, 0, out, 2 } }, { { NULL, 0, out + 2, 1 } } };
    struct mmsghdr recvs[] = { { { NULL, 0, in, 2 } }, { { NULL, 0, in + 2, 1 } } };
    Link *link = &self->link;

    link_start(link);
    ASSERT_EQ(2, sendmmsg(link->fd, sends, 2, 0));
    EXPECT_TRUE(peer_hears(link, "one") && peer_hears(link, "two"));
    peer_say(link, "abc");
    peer_say(link, "defg");
    ASSERT_EQ(2, recvmmsg(link->fd, recvs, 2, 0, NULL));
    EXPECT_EQ(4, recvs[1].msg_len);
    EXPECT_STREQ("abcdefg", (char *)buffer);
}

CASE(suite, alerts)
{
    Link *link = &self->link;
    uint8_t type;

    link_start(link);
    EXPECT_EQ(EINVAL, ERRNO_OF(send_typed(link->fd, HANDSHAKE, "x", 1)));
    ASSERT_EQ(2, send_typed(link->fd, ALERT, "\1\0", 2));
    EXPECT_EQ(ALERT, peer_recv(link)->type);

    peer_send(link, ALERT, "\2\50", 2);
    peer_say(link, "data");
    EXPECT_EQ(EIO, ERRNO_OF(recv(link->fd, buffer, 9, 0)));
    EXPECT_EQ(2, recv_typed(link->fd, &type, buffer, 9));
    EXPECT_EQ(ALERT, type);
    EXPECT_EQ(050, buffer[1]);
    EXPECT_EQ(4, recv_typed(link->fd, &type, buffer, 9));
    EXPECT_EQ(DATA, type);
}

/* Records that wait in a queue with no bandwidth fill the send buffer. */
CASE(v13, blocked_sends_use_no_sequence_numbers)
{
    Link *link = &self->link;
    int file = make_file();
    uint64_t seq;

    set_mtu(1500);
    run("tc qdisc add dev lo root tbf rate 8bit burst 2000 limit 9000000");
    link_start(link);
    ASSERT_EQ(0, fcntl(link->fd, F_SETFL, O_NONBLOCK));
    while (send(link->fd, buffer, 1000, 0) == 1000)
        ;
    EXPECT_EQ(EAGAIN, errno);
    EXPECT_EQ(0, poll_now(link->fd));
    seq = info(link->fd).tx_seq;
    EXPECT_EQ(EAGAIN, ERRNO_OF(send(link->fd, buffer, 1000, 0)));
    EXPECT_EQ(EAGAIN, ERRNO_OF(sendfile(link->fd, file, NULL, FILE_SIZE)));
    EXPECT_EQ(seq, info(link->fd).tx_seq);
    EXPECT_EQ(0, lseek(file, 0, SEEK_CUR));

    run("tc qdisc del dev lo root");
    WAIT_FOR(poll_now(link->fd) == POLLOUT);
}

CASE(v13, bad_addresses)
{
    void *hole = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    Link *link = &self->link;

    link_start(link);
    EXPECT_EQ(EFAULT, ERRNO_OF(send(link->fd, hole, 1000, 0)));
    peer_say(link, "data");
    EXPECT_EQ(EFAULT, ERRNO_OF(recv(link->fd, hole, 1000, 0)));
    EXPECT_TRUE(nothing_sent(link) && nothing_delivered(link));
}

CASE(v13, full_buffer_drops_data_but_not_key_updates)
{
    Link *link = &self->link;

    link_start(link);
    ASSERT_TRUE(nothing_delivered(link));
    ASSERT_EQ(0, set_int(link->fd, SOL_SOCKET, SO_RCVBUF, 8192));
    for (int sent = 1; sent <= 30; sent++) {
        peer_send(link, DATA, buffer, 1000);
        WAIT_FOR(counter("DtlsRxRecords") + counter("DtlsRxNoMemory") == 1 + sent);
    }
    EXPECT_GT(counter("DtlsRxNoMemory"), 10);
    EXPECT_EQ(counter("DtlsRxNoMemory"), memory(link->fd, SK_MEMINFO_DROPS));
    EXPECT_GE(memory(link->fd, SK_MEMINFO_RMEM_ALLOC), 2 * 8192);
    peer_send_key_update(link, false);
    EXPECT_EQ(ACK, peer_recv(link)->type);

    while (recv(link->fd, buffer, 1000, MSG_DONTWAIT) == 1000)
        ;
    EXPECT_EQ(0, memory(link->fd, SK_MEMINFO_RMEM_ALLOC));
    EXPECT_TRUE(nothing_delivered(link));
}

TEST_HARNESS_MAIN
