/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Attaching and keying, and that no plaintext gets out on the way. */
#include <fcntl.h>
#include <netinet/in.h>

#include <linux/bpf.h>
#include <linux/filter.h>
#include <linux/if_pppox.h>
#include <netinet/udp.h>
#include <sched.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>

#include "fixture.h"

LINK_FIXTURE(v13, KDTLS_1_3)

/* Whether every way to move unmarked data gets ENOTCONN. */
static bool refuses_io(int fd)
{
    int file = memfd_create("secret", 0), pipes[2];
    struct iovec vec = { "secret", 6 };
    struct mmsghdr msg = { .msg_hdr = { .msg_iov = &vec, .msg_iovlen = 1 } };
    off_t start = 0;
    char byte;

    MUST(!pipe(pipes) && write(pipes[1], "secret", 6) == 6 && write(file, "secret", 6) == 6);
    MUST(ERRNO_OF(write(fd, "secret", 6)) == ENOTCONN);
    MUST(ERRNO_OF(sendmmsg(fd, &msg, 1, 0)) == ENOTCONN);
    MUST(ERRNO_OF(send_typed(fd, ALERT, "\1\0", 2)) == ENOTCONN);
    MUST(ERRNO_OF(sendfile(fd, file, &start, 6)) == ENOTCONN);
    MUST(ERRNO_OF(splice(pipes[0], NULL, fd, NULL, 6, 0)) == ENOTCONN);
    MUST(ERRNO_OF(splice(fd, NULL, pipes[1], NULL, 6, 0)) == ENOTCONN);
    return ERRNO_OF(read(fd, &byte, 1)) == ENOTCONN;
}

CASE(v13, needs_a_connected_udp_socket)
{
    int fd = bound_socket("127.0.0.1", SOCK_DGRAM);

    EXPECT_EQ(EOPNOTSUPP, ERRNO_OF(attach(bound_socket("127.0.0.1", SOCK_STREAM))));
    EXPECT_EQ(EOPNOTSUPP, ERRNO_OF(attach(socket(AF_INET, SOCK_RAW, IPPROTO_UDP))));
    EXPECT_EQ(ENOTCONN, ERRNO_OF(attach(fd)));
    EXPECT_EQ(ENOTCONN, ERRNO_OF(set_key(fd, KDTLS_TX, &self->link.tx)));
    EXPECT_EQ(KDTLS_STATE_DETACHED, info(fd).state);

    connect_to(fd, self->link.peer);
    EXPECT_EQ(0, attach(fd));
    EXPECT_EQ(KDTLS_STATE_HANDSHAKE, info(fd).state);
    EXPECT_EQ(EEXIST, ERRNO_OF(attach(fd)));
}

CASE(v13, conflicting_options)
{
    static const int options[][3] = {
        { SOL_UDP, UDP_CORK, 1 },       { SOL_UDP, UDP_SEGMENT, 100 },
        { SOL_UDP, UDP_GRO, 1 },        { SOL_UDP, UDP_ENCAP, UDP_ENCAP_L2TPINUDP },
        { SOL_SOCKET, SO_PEEK_OFF, 0 },
    };

    link_start(&self->link);
    for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
        const int *option = options[i];
        int fd = bound_socket("127.0.0.1", SOCK_DGRAM);

        connect_to(fd, self->link.peer);
        ASSERT_EQ(0, set_int(fd, option[0], option[1], option[2]));
        EXPECT_EQ(EBUSY, ERRNO_OF(attach(fd)));
        if (option[0] != SOL_UDP || (option[1] != UDP_SEGMENT && option[1] != UDP_GRO))
            EXPECT_EQ(EOPNOTSUPP,
                      ERRNO_OF(set_int(self->link.fd, option[0], option[1], option[2])));
    }
    EXPECT_EQ(0, set_int(self->link.fd, SOL_IP, IP_TOS, 0x10));
    EXPECT_TRUE(nothing_sent(&self->link));
}

CASE(v13, corked_plaintext_blocks_attaching)
{
    ASSERT_EQ(1, send(self->link.fd, "x", 1, MSG_MORE));
    EXPECT_EQ(EBUSY, ERRNO_OF(attach(self->link.fd)));
    ASSERT_EQ(1, send(self->link.fd, "y", 1, 0));
    EXPECT_EQ(0, attach(self->link.fd));
}

CASE(v13, cannot_be_diverted)
{
    struct sockaddr_in6 other = { .sin6_family = AF_INET6,
                                  .sin6_port = 9,
                                  .sin6_addr = in6addr_loopback };
    struct sockaddr none = { .sa_family = AF_UNSPEC };
    Link link;

    link_open(&link, "::ffff:127.0.0.1", KDTLS_1_3, KDTLS_AES_128_GCM);
    link_start(&link);
    EXPECT_EQ(EISCONN, ERRNO_OF(connect(link.fd, &none, sizeof(none))));
    EXPECT_EQ(EOPNOTSUPP, ERRNO_OF(accept(link.fd, NULL, NULL)));
    EXPECT_EQ(EISCONN, ERRNO_OF(sendto(link.fd, "x", 1, 0, (void *)&other, sizeof(other))));
    EXPECT_EQ(EOPNOTSUPP, ERRNO_OF(set_int(link.fd, SOL_IPV6, IPV6_ADDRFORM, AF_INET)));
    EXPECT_EQ(EOPNOTSUPP, ERRNO_OF(send(link.fd, "x", 1, MSG_MORE)));
    EXPECT_EQ(EOPNOTSUPP, ERRNO_OF(send(link.fd, "x", 1, MSG_ZEROCOPY)));
    EXPECT_EQ(EOPNOTSUPP, ERRNO_OF(send(link.fd, "x", 1, MSG_OOB)));
    EXPECT_TRUE(nothing_sent(&link));
}

static int add_to_sockmap(int fd)
{
    union bpf_attr attr = {
        .map_type = BPF_MAP_TYPE_SOCKMAP, .key_size = 4, .value_size = 4, .max_entries = 1
    };
    int map = syscall(SYS_bpf, BPF_MAP_CREATE, &attr, sizeof(attr)), slot = 0;

    MUST(map >= 0);
    memset(&attr, 0, sizeof(attr));
    attr.map_fd = map;
    attr.key = (uintptr_t)&slot;
    attr.value = (uintptr_t)&fd;
    return syscall(SYS_bpf, BPF_MAP_UPDATE_ELEM, &attr, sizeof(attr));
}

CASE(v13, excludes_sockmap)
{
    link_start(&self->link);
    EXPECT_EQ(EBUSY, ERRNO_OF(add_to_sockmap(self->link.fd)));
    ASSERT_EQ(0, add_to_sockmap(self->link.peer));
    EXPECT_EQ(EBUSY, ERRNO_OF(attach(self->link.peer)));
}

static int add_to_l2tp(int fd)
{
    struct sockaddr_pppol2tp tunnel = { AF_PPPOX,
                                        PX_PROTO_OL2TP,
                                        { .fd = fd, .s_tunnel = fd, .d_tunnel = 1 } };
    int control = socket(AF_PPPOX, SOCK_DGRAM, PX_PROTO_OL2TP);

    MUST(control >= 0);
    return connect(control, (struct sockaddr *)&tunnel, sizeof(tunnel));
}

CASE(v13, excludes_l2tp)
{
    link_start(&self->link);
    EXPECT_EQ(EBUSY, ERRNO_OF(add_to_l2tp(self->link.fd)));
    ASSERT_EQ(0, add_to_l2tp(self->link.peer));
    EXPECT_EQ(EBUSY, ERRNO_OF(attach(self->link.peer)));
}

CASE(v13, only_marked_calls_pass_until_keyed)
{
    Link *link = &self->link;

    ASSERT_EQ(0, attach(link->fd));
    ASSERT_TRUE(say(link->peer, "hello") && say(link->peer, "again"));
    EXPECT_TRUE(refuses_io(link->fd));
    EXPECT_TRUE(hears(link->fd, "hello", MARKED));
    EXPECT_EQ(5, send(link->fd, "reply", 5, MARKED));
    EXPECT_TRUE(hears(link->peer, "reply", 0));

    ASSERT_EQ(0, set_key(link->fd, KDTLS_TX, &link->tx));
    EXPECT_TRUE(refuses_io(link->fd));
    EXPECT_EQ(EISCONN, ERRNO_OF(send(link->fd, "x", 1, MARKED)));
    EXPECT_TRUE(hears(link->fd, "again", MARKED | MSG_PEEK));

    ASSERT_EQ(0, set_key(link->fd, KDTLS_RX, &link->rx));
    EXPECT_EQ(EISCONN, ERRNO_OF(recv(link->fd, NULL, 0, MARKED)));
    EXPECT_TRUE(nothing_sent(link) && nothing_delivered(link));
}

CASE(v13, receive_key_first)
{
    Link *link = &self->link;

    ASSERT_EQ(0, attach(link->fd));
    ASSERT_EQ(0, set_key(link->fd, KDTLS_RX, &link->rx));
    peer_say(link, "early");
    EXPECT_TRUE(refuses_io(link->fd));
    EXPECT_EQ(EISCONN, ERRNO_OF(recv(link->fd, NULL, 0, MARKED)));
    ASSERT_EQ(0, set_key(link->fd, KDTLS_TX, &link->tx));
    EXPECT_TRUE(hears(link->fd, "early", 0));
    EXPECT_TRUE(nothing_sent(link));
}

#define REFUSED(direction, good, field, value)                                                     \
    do {                                                                                           \
        struct kdtls_key bad = good;                                                               \
        bad.field = value;                                                                         \
        EXPECT_EQ(EINVAL, ERRNO_OF(set_key(fd, direction, &bad)));                                 \
    } while (0)

CASE(v13, bad_keys)
{
    struct kdtls_key key = self->link.tx;
    int fd = self->link.fd;
    Link old;

    link_open(&old, "::1", KDTLS_1_2, KDTLS_AES_128_GCM);
    ASSERT_EQ(0, attach(fd));
    REFUSED(KDTLS_TX, key, version, 0xfeff);
    REFUSED(KDTLS_TX, key, cipher, 0x1305);
    REFUSED(KDTLS_TX, key, flags, 4);
    REFUSED(KDTLS_TX, key, epoch, 2);
    REFUSED(KDTLS_TX, key, seq, 1ULL << 48);
    REFUSED(KDTLS_TX, key, secret_len, 48);
    REFUSED(KDTLS_TX, key, iv_len, 12);
    REFUSED(KDTLS_TX, key, reserved[16], 1);
    REFUSED(KDTLS_RX, key, pad_to, 16);
    REFUSED(KDTLS_TX, old.tx, cipher, KDTLS_AES_128_CCM);
    REFUSED(KDTLS_TX, old.tx, epoch, 0);
    REFUSED(KDTLS_TX, old.tx, epoch, 65536);
    REFUSED(KDTLS_TX, old.tx, iv_len, 12);
    REFUSED(KDTLS_TX, old.tx, cid_len, 1);
    EXPECT_EQ(EINVAL, ERRNO_OF(setsockopt(fd, SOL_KDTLS, KDTLS_TX, &key, sizeof(key) - 1)));

    ASSERT_EQ(0, set_key(fd, KDTLS_TX, &key));
    REFUSED(KDTLS_RX, key, cipher, KDTLS_AES_128_CCM);
    EXPECT_EQ(EINVAL, ERRNO_OF(set_key(fd, KDTLS_RX, &old.rx)));
    EXPECT_EQ(0, set_key(fd, KDTLS_RX, &key));
}

CASE(v13, keys_are_set_once_and_never_read)
{
    Link *link = &self->link;
    struct kdtls_key key;
    socklen_t len = sizeof(key);

    link_start(link);
    for (int direction = KDTLS_TX; direction <= KDTLS_RX; direction++) {
        EXPECT_EQ(EBUSY, ERRNO_OF(set_key(link->fd, direction, &link->tx)));
        EXPECT_EQ(ENOPROTOOPT, ERRNO_OF(getsockopt(link->fd, SOL_KDTLS, direction, &key, &len)));
    }
    EXPECT_TRUE(nothing_sent(link));
    EXPECT_EQ(KDTLS_1_3, info(link->fd).version);
    EXPECT_EQ(KDTLS_AES_128_GCM, info(link->fd).cipher);
    EXPECT_EQ(2, info(link->fd).tx_seq);
}

CASE(v13, needs_no_privilege)
{
    Link link;

    ASSERT_EQ(0, setuid(NOBODY));
    link_open(&link, "::1", KDTLS_1_3, KDTLS_CHACHA20_POLY1305);
    link_start(&link);
    EXPECT_TRUE(nothing_sent(&link) && nothing_delivered(&link));
}

CASE(v13, counters_belong_to_the_namespace)
{
    int first = open("/proc/self/ns/net", O_RDONLY);

    link_start(&self->link);
    isolate();
    ASSERT_TRUE(nothing_sent(&self->link));
    EXPECT_EQ(0, counter("DtlsTxRecords") + counter("DtlsCurrSockets"));
    ASSERT_EQ(0, setns(first, CLONE_NEWNET));
    EXPECT_EQ(1, counter("DtlsTxRecords"));
    EXPECT_EQ(1, counter("DtlsCurrSockets"));
    close(self->link.fd);
    EXPECT_EQ(0, counter("DtlsCurrSockets"));
    EXPECT_EQ(1, counter("DtlsKeyed"));
}

CASE(v13, socket_filter_still_applies)
{
    struct sock_filter drop_all = BPF_STMT(BPF_RET | BPF_K, 0);
    struct sock_fprog program = { 1, &drop_all };
    Link *link = &self->link;

    link_start(link);
    ASSERT_EQ(0, setsockopt(link->fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)));
    peer_say(link, "filtered");
    ASSERT_EQ(0, set_int(link->fd, SOL_SOCKET, SO_DETACH_FILTER, 0));
    EXPECT_TRUE(nothing_delivered(link));
}

TEST_HARNESS_MAIN
