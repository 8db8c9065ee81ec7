/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The tunnel device, with a socket that the test has keyed. The peer is wire.c, and the inner
 * addresses are 10.9.0.1 and fd09::1 here, and those that end in 2 there.
 */
#include <arpa/inet.h>
#include <kdtls_tunnel.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>
#include <pthread.h>
#include <sched.h>

#include "suites.h"

#define PORT 7
#define HEADERS (1 + sizeof(struct iphdr) + sizeof(struct udphdr))

LINK_FIXTURE(v13, KDTLS_1_3)

static const struct kdtls_prefix allowed[] = {
    { 4, 31, { 0 }, { 10, 9, 0, 2 } },
    { 6, 128, { 0 }, { 0xfd, 9, [15] = 2 } },
};

static struct nl_sock *netlink;
static int family;

static struct nl_msg *request(int command, const char *name)
{
    struct nl_msg *msg = nlmsg_alloc();

    MUST(genlmsg_put(msg, NL_AUTO_PORT, NL_AUTO_SEQ, family, 0, 0, command, 1));
    nla_put_u32(msg, KDTLS_A_IFINDEX, if_nametoindex("t0"));
    if (name)
        nla_put_string(msg, KDTLS_A_NAME, name);
    return msg;
}

/* Returns the errno, and the reply's counts of drops if @drops is not NULL. */
static int ask(struct nl_msg *msg, uint64_t *drops)
{
    struct sockaddr_nl from;
    struct nlmsghdr *reply;
    int errnum = 0;

    nlmsg_hdr(msg)->nlmsg_flags |= drops ? 0 : NLM_F_ACK;
    MUST(nl_send_auto(netlink, msg) > 0 && nl_recv(netlink, &from, (void *)&reply, NULL) > 0);
    if (reply->nlmsg_type == NLMSG_ERROR)
        errnum = -((struct nlmsgerr *)nlmsg_data(reply))->error;
    else
        nla_memcpy(drops, nlmsg_find_attr(reply, GENL_HDRLEN, KDTLS_A_DROPS),
                   __KDTLS_DROP_COUNT * sizeof(*drops));
    free(reply);
    nlmsg_free(msg);
    return errnum;
}

static uint64_t dropped(enum kdtls_tunnel_drop why)
{
    uint64_t drops[__KDTLS_DROP_COUNT] = { 0 };

    MUST(!ask(request(KDTLS_CMD_GET_DEVICE, NULL), drops));
    return drops[why];
}

/* With an @fd of -1, the peer is one that would call us. */
static int set_peer(const char *name, int fd, const struct kdtls_prefix *prefixes, size_t count)
{
    struct nl_msg *msg = request(KDTLS_CMD_SET_PEER, name);

    nla_put(msg, KDTLS_A_PREFIXES, (int)(count * sizeof(*prefixes)), prefixes);
    if (fd >= 0)
        nla_put_u32(msg, KDTLS_A_SOCKET, fd);
    return ask(msg, NULL);
}

static bool is_probe(const Record *record)
{
    return record->len == 1 && record->data[0] == KDTLS_RECORD_PROBE;
}

/*
 * A channel begins with probes, which another CPU sends. So a probe may overtake a record with a
 * lower number, or be overtaken. All other records must come in order.
 */
static const Record *next_record_or_probe(Link *link)
{
    const uint64_t expected = link->tx.seq, look_back = 64;
    const Record *record;

    link->tx.seq = expected > look_back ? expected - look_back : 0;
    record = peer_recv(link);
    if (is_probe(record))
        link->tx.seq = expected;
    else
        MUST(record->seq >= expected);
    return record;
}

static const Record *next_record(Link *link)
{
    const Record *record;

    do
        record = next_record_or_probe(link);
    while (is_probe(record));
    return record;
}

static bool is_next(Link *link, const char *content, size_t len)
{
    const Record *record = next_record(link);

    return record->len == len && memcmp(record->data, content, len) == 0;
}

/* An echo shows that all that the peer sent before has been dealt with, and nothing was sent. */
static bool answers_probe(Link *link)
{
    peer_say(link, "\3anyone?");
    return is_next(link, "\4anyone?", 8);
}

/* Returns a socket on the inner side, which is connected to the peer's inner address. */
static int start(Link *link)
{
    struct sockaddr_in here = { AF_INET, htons(PORT), { inet_addr("10.9.0.1") } };
    struct sockaddr_in there = { AF_INET, htons(PORT), { inet_addr("10.9.0.2") } };
    struct timeval patience = { PATIENCE_S, 0 };
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    struct nl_msg *msg;

    set_mtu(1500);
    run("printf 'link add t0 type kdtls\nlink set t0 up\naddress add 10.9.0.1/24 dev t0\naddress add fd09::1/64 dev t0\n' | ip -batch -");
    netlink = nl_socket_alloc();
    MUST(!genl_connect(netlink));
    family = genl_ctrl_resolve(netlink, KDTLS_TUNNEL_FAMILY);
    nl_socket_disable_auto_ack(netlink);
    msg = request(KDTLS_CMD_SET_DEVICE, NULL);
    nla_put_u32(msg, KDTLS_A_PROBE_S, 600);
    MUST(!ask(msg, NULL));

    link_start(link);
    MUST(!set_int(link->peer, SOL_SOCKET, SO_RCVBUFFORCE, 1 << 22));
    MUST(!set_peer("peer", link->fd, allowed, ARRAY_SIZE(allowed)));
    MUST(answers_probe(link));
    MUST(fd >= 0);
    MUST(!bind(fd, (void *)&here, sizeof(here)) && !connect(fd, (void *)&there, sizeof(there)));
    MUST(!setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)));
    return fd;
}

static uint16_t add_up(uint32_t sum, const uint8_t *data, size_t len)
{
    for (size_t i = 0; i < len; i++)
        sum += data[i] << (i % 2 ? 0 : 8);
    while (sum >> 16)
        sum = (sum & 0xffff) + (sum >> 16);
    return sum;
}

/* Whether the record is a sound UDP packet that holds @data. */
static bool carries(const Record *record, const void *data, size_t len)
{
    const uint8_t *ip = record->data + 1;
    uint16_t pseudo = add_up(IPPROTO_UDP + 8 + len, ip + 12, 8);

    return record->len == HEADERS + len && record->data[0] == KDTLS_RECORD_PACKET &&
           (ip[2] << 8 | ip[3]) == record->len - 1 && add_up(0, ip, 20) == 0xffff &&
           add_up(pseudo, ip + 20, 8 + len) == 0xffff && memcmp(ip + 28, data, len) == 0;
}

/* Writes a record of a UDP packet from 10.9.0.@host, and returns its length. */
static size_t make_packet(uint8_t *record, uint8_t host, uint8_t tos, const char *text)
{
    const uint8_t head[HEADERS] = { 0,    0x45, tos, [9] = 64, IPPROTO_UDP, 0, 0,    10, 9,   0,
                                    host, 10,   9,   0,        1,           0, PORT, 0,  PORT };
    size_t len = strlen(text);

    memcpy(record, head, HEADERS);
    memcpy(record + HEADERS, text, len + 1);
    put_be(record + 3, 28 + len, 2);
    put_be(record + 25, 8 + len, 2);
    put_be(record + 11, (uint16_t)~add_up(0, record + 1, 20), 2);
    return HEADERS + len;
}

static void peer_send_packet(Link *link, uint8_t host, uint8_t tos, const char *text)
{
    static uint8_t record[KDTLS_MAX_RECORD];

    peer_send(link, DATA, record, make_packet(record, host, tos, text));
}

CASE(suite, packets_pass_both_ways)
{
    Link *link = &self->link;
    int fd = start(link);

    ASSERT_TRUE(say(fd, "out"));
    EXPECT_TRUE(carries(next_record(link), "out", 3));
    peer_send_packet(link, 2, 0, "in");
    EXPECT_TRUE(hears(fd, "in", 0));
}

CASE(suite, gso_packet_is_cut)
{
    static const size_t cases[][2] = { { 64000, 1301 }, { 128, 1 }, { 2600, 1300 } };
    static uint8_t data[64000];
    Link *link = &self->link;
    int fd = start(link);

    for (size_t i = 0; i < sizeof(data); i++)
        data[i] = i % 251;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        size_t len = cases[i][0], size = cases[i][1];

        ASSERT_EQ(len, send_segments(fd, data, len, size));
        for (size_t at = 0; at < len; at += size)
            ASSERT_TRUE(carries(next_record(link), data + at, len - at < size ? len - at : size));
    }
    EXPECT_TRUE(answers_probe(link));
}

CASE(v13, largest_packets)
{
    static char text[KDTLS_MAX_RECORD - HEADERS + 1], got[KDTLS_MAX_RECORD];
    Link *link = &self->link;
    int fd = start(link);

    set_mtu(65536);
    run("ip link set t0 mtu 16383");
    memset(text, 'x', sizeof(text) - 1);
    ASSERT_TRUE(say(fd, text));
    EXPECT_TRUE(carries(next_record(link), text, sizeof(text) - 1));
    peer_send_packet(link, 2, 0, text);
    EXPECT_EQ(sizeof(text) - 1, recv(fd, got, sizeof(got), 0));
}

CASE(v13, bad_packets_are_dropped_and_counted)
{
    /* Each is a byte's offset in the record, and its wrong value. */
    static const uint8_t faults[][2] = { { 1, 0x55 }, { 1, 0x44 }, { 1, 0x4f },
                                         { 1, 0x60 }, { 3, 1 },    { 4, 19 } };
    Link *link = &self->link;
    int fd = start(link);
    uint8_t record[100];

    for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
        size_t len = make_packet(record, 2, 0, "bad");

        record[faults[i][0]] = faults[i][1];
        peer_send(link, DATA, record, len);
    }
    make_packet(record, 2, 0, "cut");
    for (size_t len = 1; len < HEADERS; len++)
        peer_send(link, DATA, record, len);
    peer_send_packet(link, 2, 0, "good");
    EXPECT_TRUE(hears(fd, "good", 0));
    EXPECT_EQ(ARRAY_SIZE(faults) + HEADERS - 1, dropped(KDTLS_DROP_RX_MALFORMED));
}

CASE(v13, source_must_be_the_peers_own)
{
    const struct kdtls_prefix narrower = { 4, 32, { 0 }, { 10, 9, 0, 3 } };
    const uint8_t ipv6[41] = { 0, 0x60, [7] = 59, 64, 0xfd, 9, [24] = 3, 0xfd, 9, [40] = 1 };
    Link *link = &self->link;

    start(link);
    peer_send_packet(link, 4, 0, "nobody's");
    peer_send(link, DATA, ipv6, sizeof(ipv6));
    ASSERT_TRUE(answers_probe(link));
    EXPECT_EQ(2, dropped(KDTLS_DROP_RX_WRONG_SOURCE));

    ASSERT_EQ(0, set_peer("other", -1, &narrower, 1));
    peer_send_packet(link, 3, 0, "another peer's");
    ASSERT_TRUE(answers_probe(link));
    EXPECT_EQ(3, dropped(KDTLS_DROP_RX_WRONG_SOURCE));

    /* Now it gets in, and the stack answers that no socket wants it. */
    ASSERT_EQ(0, ask(request(KDTLS_CMD_DEL_PEER, "other"), NULL));
    peer_send_packet(link, 3, 0, "its own");
    EXPECT_EQ(IPPROTO_ICMP, next_record(link)->data[10]);
    EXPECT_EQ(3, dropped(KDTLS_DROP_RX_WRONG_SOURCE));
}

/* The TOS of the next datagram, which stays queued. */
static int peek_tos(int fd)
{
    char control[CMSG_SPACE(sizeof(int))];
    struct msghdr msg = { .msg_control = control, .msg_controllen = sizeof(control) };

    MUST(!set_int(fd, SOL_IP, IP_RECVTOS, 1) && recvmsg(fd, &msg, MSG_PEEK) >= 0);
    MUST(CMSG_FIRSTHDR(&msg));
    return *CMSG_DATA(CMSG_FIRSTHDR(&msg));
}

CASE(v13, ecn)
{
    Link *link = &self->link;
    int fd = start(link);

    ASSERT_EQ(0, set_int(fd, SOL_IP, IP_TOS, IPTOS_DSCP_EF | IPTOS_ECN_ECT0));
    ASSERT_TRUE(say(fd, "marked"));
    while (peek_tos(link->peer) == 0)
        ASSERT_TRUE(is_probe(next_record_or_probe(link)));
    EXPECT_EQ(IPTOS_ECN_ECT0, peek_tos(link->peer));

    ASSERT_EQ(0, set_int(link->peer, SOL_IP, IP_TOS, IPTOS_ECN_CE));
    peer_send_packet(link, 2, IPTOS_ECN_NOT_ECT, "cannot be marked");
    peer_send_packet(link, 2, IPTOS_ECN_ECT0, "can");
    EXPECT_EQ(IPTOS_ECN_CE, peek_tos(fd));
    EXPECT_TRUE(hears(fd, "can", 0));
    EXPECT_EQ(1, dropped(KDTLS_DROP_RX_ECN));
}

CASE(v13, narrow_path)
{
    /* The outer headers, DTLS 1.3's own, and the type byte. */
    const int inner_mtu = 1300 - 28 - 22 - 1;
    static const char zeros[1400];
    Link *link = &self->link;
    int fd = start(link);

    set_mtu(1300);
    ASSERT_EQ(1380, send(fd, zeros, 1380, 0));
    await(fd, 0);
    EXPECT_EQ(EMSGSIZE, get_int(fd, SOL_SOCKET, SO_ERROR));
    EXPECT_EQ(1, dropped(KDTLS_DROP_TX_TOO_BIG));
    ASSERT_EQ(inner_mtu - 28, send(fd, zeros, inner_mtu - 28, 0));
    EXPECT_TRUE(carries(next_record(link), zeros, inner_mtu - 28));
    EXPECT_EQ(inner_mtu, get_int(fd, SOL_IP, IP_MTU));

    /* Without DF, the outer packet is fragmented. */
    ASSERT_EQ(0, set_int(fd, SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_OMIT));
    ASSERT_EQ(1380, send(fd, zeros, 1380, 0));
    EXPECT_TRUE(carries(next_record(link), zeros, 1380));
}

CASE(v13, program_has_the_other_records)
{
    Link *link = &self->link;
    int fd = start(link);

    peer_send_packet(link, 2, 0, "packet");
    peer_say(link, "\7");
    peer_say(link, "\10control");
    EXPECT_TRUE(hears(link->fd, "\10control", 0));
    EXPECT_TRUE(hears(fd, "packet", 0));
    ASSERT_TRUE(say(link->fd, "\10reply"));
    EXPECT_TRUE(is_next(link, "\10reply", 6));

    ASSERT_EQ(0, ask(request(KDTLS_CMD_DEL_PEER, "peer"), NULL));
    peer_say(link, "\3now for the program");
    EXPECT_TRUE(hears(link->fd, "\3now for the program", 0));
}

CASE(v13, nothing_leaves_without_a_session)
{
    Link *link = &self->link;
    int fd = start(link);
    char byte;

    close(link->fd);
    link->fd = -1;
    while (recv(link->peer, &byte, 1, MSG_DONTWAIT) >= 0)
        ;
    ASSERT_TRUE(say(fd, "secret"));
    EXPECT_EQ(1, dropped(KDTLS_DROP_TX_NO_SESSION));
    ASSERT_EQ(0, ask(request(KDTLS_CMD_DEL_PEER, "peer"), NULL));
    ASSERT_EQ(0, set_int(fd, SOL_IP, IP_RECVERR, 1));
    ASSERT_TRUE(say(fd, "secret"));
    EXPECT_EQ(1, dropped(KDTLS_DROP_TX_NO_PEER));
    await(fd, 0);
    EXPECT_EQ(EHOSTUNREACH, get_int(fd, SOL_SOCKET, SO_ERROR));
    EXPECT_EQ(EAGAIN, ERRNO_OF(recv(link->peer, &byte, 1, MSG_DONTWAIT)));
}

CASE(v13, key_updates)
{
    Link *link = &self->link;
    int fd = start(link);
    const Record *update;

    ASSERT_EQ(0, update_keys(link->fd, 0));
    update = next_record(link);
    ASSERT_EQ(HANDSHAKE, update->type);
    peer_send_ack(link, link->tx.epoch, update->seq);
    WAIT_FOR(info(link->fd).tx_epoch == 4);
    wire_next_epoch(&link->tx);
    ASSERT_TRUE(say(fd, "new key"));
    EXPECT_TRUE(carries(next_record(link), "new key", 7));
}

CASE(v13, bad_requests)
{
    const struct kdtls_prefix bad[] = {
        { 4, 33 }, { 5, 0 }, { 4, 8, { 0 }, { 10, 1 } }, { 6, 0, { 1 } }
    };
    Link *link = &self->link;

    start(link);
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        EXPECT_EQ(EINVAL, set_peer("new", -1, &bad[i], 1));
    EXPECT_EQ(EINVAL, set_peer("", -1, NULL, 0));
    EXPECT_EQ(ENOTCONN, set_peer("new", link->peer, NULL, 0));
    EXPECT_EQ(EBUSY, set_peer("new", link->fd, NULL, 0));
    EXPECT_EQ(EEXIST, set_peer("peer", -1, NULL, 0));
    EXPECT_EQ(ENOENT, ask(request(KDTLS_CMD_DEL_PEER, "new"), NULL));
    EXPECT_EQ(0, set_peer("new", -1, NULL, 0));
    ASSERT_EQ(0, seteuid(NOBODY));
    EXPECT_EQ(EPERM, set_peer("new", -1, NULL, 0));
    EXPECT_EQ(0, seteuid(0));
}

typedef struct {
    Link *link;
    int fd;
    _Atomic int rounds;
    _Atomic bool stop;
} Traffic;

static void *make_traffic(void *data)
{
    static const char zeros[4000];
    Traffic *traffic = data;
    uint8_t record[100], datagram[200];
    size_t len = make_packet(record, 2, 0, "in");
    cpu_set_t all;

    memset(&all, 0xff, sizeof(all));
    MUST(!sched_setaffinity(0, sizeof(all), &all));
    /* Either send may fail, since the test takes their sockets' other ends away. */
    for (; !traffic->stop; traffic->rounds++) {
        traffic->link->rx.seq++;
        send_segments(traffic->fd, zeros, sizeof(zeros), 1000);
        send(traffic->link->peer, datagram,
             wire_seal(&traffic->link->rx, DATA, record, len, datagram), 0);
    }
    return NULL;
}

CASE(v13, removal_under_traffic)
{
    Traffic traffic = { &self->link, start(&self->link) };
    long received = counter("DtlsRxRecords");
    pthread_t thread;

    ASSERT_EQ(0, pthread_create(&thread, NULL, make_traffic, &traffic));
    for (int round = 1; round <= 10; round++) {
        int before = traffic.rounds;

        WAIT_FOR(traffic.rounds > before + 2);
        EXPECT_EQ(0, ask(request(KDTLS_CMD_DEL_PEER, "peer"), NULL));
        EXPECT_EQ(0, set_peer("peer", self->link.fd, allowed, ARRAY_SIZE(allowed)));
    }
    run("ip link delete t0");
    traffic.stop = true;
    pthread_join(thread, NULL);
    EXPECT_GT(counter("DtlsRxRecords"), received + 10);
}

TEST_HARNESS_MAIN
