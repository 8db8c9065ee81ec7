/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The sockets, keys and peer that link.h describes. */
#include "link.h"

#include <linux/tls.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/udp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>

static void configure_loopback(unsigned long command, struct ifreq request)
{
    int fd = socket(AF_INET, SOCK_DGRAM, 0);

    strcpy(request.ifr_name, "lo"); /* NOLINT(clang-analyzer-security.insecureAPI.strcpy) */
    MUST(!ioctl(fd, command, &request));
    close(fd);
}

void isolate(void)
{
    cpu_set_t cpus;

    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    MUST(!sched_setaffinity(0, sizeof(cpus), &cpus));
    MUST(!unshare(CLONE_NEWNET));
    configure_loopback(SIOCSIFFLAGS, (struct ifreq){ .ifr_flags = IFF_UP });
}

void set_mtu(int mtu)
{
    configure_loopback(SIOCSIFMTU, (struct ifreq){ .ifr_mtu = mtu });
}

void run(const char *command)
{
    MUST(!system(command)); /* NOLINT(cert-env33-c) */
}

long counter(const char *name)
{
    FILE *file = fopen("/proc/thread-self/net/kdtls_stat", "r");
    char found[64], value[32];

    MUST(file);
    do
        MUST(fscanf(file, "%63s %31s", found, value) == 2);
    while (strcmp(found, name) != 0);
    fclose(file);
    return strtol(value, NULL, 10);
}

long rejected(void)
{
    return counter("DtlsDecryptError") + counter("DtlsRxMalformed") + counter("DtlsRxPlaintext") +
           counter("DtlsRxNoKey") + counter("DtlsRxReplay");
}

int bound_socket(const char *address, int type)
{
    struct addrinfo *found, hints = { .ai_flags = AI_NUMERICHOST };
    struct timeval patience = { PATIENCE_S, 0 };
    int fd;

    MUST(!getaddrinfo(address, NULL, &hints, &found));
    fd = socket(found->ai_family, type, 0);
    MUST(fd >= 0 && !bind(fd, found->ai_addr, found->ai_addrlen));
    MUST(!setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)));
    freeaddrinfo(found);
    return fd;
}

void connect_to(int fd, int other)
{
    struct sockaddr_storage address;
    socklen_t len = sizeof(address);

    MUST(!getsockname(other, (struct sockaddr *)&address, &len));
    MUST(!connect(fd, (struct sockaddr *)&address, len));
}

static struct kdtls_key make_key(uint16_t version, uint16_t cipher, uint8_t seed)
{
    struct kdtls_key key = { .version = version, .cipher = cipher, .seq = 1 };

    if (version == KDTLS_1_3) {
        key.epoch = 3;
        key.secret_len = cipher == KDTLS_AES_256_GCM ? 48 : 32;
    } else {
        key.epoch = 1;
        key.secret_len = cipher == KDTLS_AES_128_GCM ? 16 : 32;
        key.iv_len = cipher == KDTLS_CHACHA20_POLY1305 ? 12 : 4;
    }
    for (int i = 0; i < key.secret_len; i++)
        key.secret[i] = seed + i;
    for (int i = 0; i < key.iv_len; i++)
        key.iv[i] = seed - i;
    return key;
}

void link_open(Link *link, const char *address, uint16_t version, uint16_t cipher)
{
    link->fd = bound_socket(address, SOCK_DGRAM);
    link->peer = bound_socket(address, SOCK_DGRAM);
    connect_to(link->fd, link->peer);
    connect_to(link->peer, link->fd);
    link->tx = make_key(version, cipher, 0x40);
    link->rx = make_key(version, cipher, 0x90);
}

void link_close(Link *link)
{
    close(link->fd);
    close(link->peer);
}

int attach(int fd)
{
    return setsockopt(fd, SOL_KDTLS, KDTLS_ATTACH, "", 0);
}

int set_key(int fd, int direction, const struct kdtls_key *key)
{
    return setsockopt(fd, SOL_KDTLS, direction, key, sizeof(*key));
}

int set_int(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof(value));
}

int hold(int fd)
{
    return setsockopt(fd, SOL_KDTLS, KDTLS_HOLD, "", 0);
}

int update_keys(int fd, int request_peer)
{
    return set_int(fd, SOL_KDTLS, KDTLS_KEY_UPDATE, request_peer);
}

int get_int(int fd, int level, int name)
{
    socklen_t len = sizeof(int);
    int value;

    return getsockopt(fd, level, name, &value, &len) ? -1 : value;
}

int max_payload(int fd)
{
    return get_int(fd, SOL_KDTLS, KDTLS_MAX_PAYLOAD);
}

struct kdtls_info info(int fd)
{
    struct kdtls_info result;
    socklen_t len = sizeof(result);

    MUST(!getsockopt(fd, SOL_KDTLS, KDTLS_INFO, &result, &len));
    return result;
}

void set_keys(int fd, const struct kdtls_key *tx, const struct kdtls_key *rx)
{
    struct kdtls_key receiving = *rx;

    receiving.flags = receiving.pad_to = receiving.message_seq = 0;
    MUST(!set_key(fd, KDTLS_TX, tx));
    MUST(!set_key(fd, KDTLS_RX, &receiving));
}

void link_start(Link *link)
{
    MUST(!attach(link->fd));
    set_keys(link->fd, &link->tx, &link->rx);
}

void peer_send(Link *link, uint8_t type, const void *data, size_t len)
{
    uint8_t datagram[MAX_DATAGRAM];

    len = wire_seal(&link->rx, type, data, len, datagram);
    link->rx.seq++;
    MUST(send(link->peer, datagram, len, 0) == len);
}

void peer_say(Link *link, const char *text)
{
    peer_send(link, DATA, text, strlen(text));
}

void peer_send_numbered(Link *link, uint64_t seq, const char *text)
{
    uint64_t next = link->rx.seq;

    link->rx.seq = seq;
    peer_say(link, text);
    if (link->rx.seq < next)
        link->rx.seq = next;
}

void peer_send_key_update(Link *link, bool request)
{
    uint8_t message[] = { 24, 0, 0, 1, 0, link->rx.epoch, 0, 0, 0, 0, 0, 1, request };

    peer_send(link, HANDSHAKE, message, sizeof(message));
}

void peer_send_ack(Link *link, uint64_t epoch, uint64_t seq)
{
    uint8_t body[18] = { 0, 16 };

    put_be(body + 2, epoch, 8);
    put_be(body + 10, seq, 8);
    peer_send(link, ACK, body, sizeof(body));
}

const Record *peer_recv(Link *link)
{
    static __thread Record record;
    uint8_t datagram[MAX_DATAGRAM];
    ssize_t len = recv(link->peer, datagram, sizeof(datagram), 0);

    MUST(len > 0 && wire_open(&link->tx, datagram, len, &record));
    link->tx.seq = record.seq + 1;
    return &record;
}

bool say(int fd, const char *text)
{
    return send(fd, text, strlen(text), 0) == strlen(text);
}

typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(1)];
} TypeMessage;

ssize_t send_typed(int fd, uint8_t type, const void *data, size_t len)
{
    TypeMessage control = { .header = { CMSG_LEN(1), SOL_TLS, TLS_SET_RECORD_TYPE } };
    struct iovec vec = { (void *)data, len };
    struct msghdr msg = { NULL, 0, &vec, 1, &control, sizeof(control) };

    control.space[CMSG_LEN(0)] = type;
    return sendmsg(fd, &msg, 0);
}

ssize_t recv_typed(int fd, uint8_t *type, void *data, size_t len)
{
    TypeMessage control = { 0 };
    struct iovec vec = { data, len };
    struct msghdr msg = { NULL, 0, &vec, 1, &control, sizeof(control) };
    ssize_t got = recvmsg(fd, &msg, 0);

    MUST(got < 0 ||
         (control.header.cmsg_level == SOL_TLS && control.header.cmsg_type == TLS_GET_RECORD_TYPE));
    *type = control.space[CMSG_LEN(0)];
    return got;
}

typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
} SizeMessage;

ssize_t send_segments(int fd, const void *data, size_t len, uint16_t size)
{
    SizeMessage control = { .header = { CMSG_LEN(sizeof(size)), SOL_UDP, UDP_SEGMENT } };
    struct iovec vec = { (void *)data, len };

    memcpy(control.space + CMSG_LEN(0), &size, sizeof(size));
    return sendmsg(fd, &(struct msghdr){ NULL, 0, &vec, 1, &control, sizeof(control) }, 0);
}

ssize_t recv_segments(int fd, void *data, size_t len, int *size)
{
    SizeMessage control = { .space = { 0 } };
    struct iovec vec = { data, len };
    ssize_t got = recvmsg(fd, &(struct msghdr){ NULL, 0, &vec, 1, &control, sizeof(control) }, 0);

    *size = 0;
    if (control.header.cmsg_level == SOL_UDP && control.header.cmsg_type == UDP_GRO)
        memcpy(size, control.space + CMSG_LEN(0), sizeof(*size));
    return got;
}

short poll_now(int fd)
{
    struct pollfd wanted = { fd, POLLIN | POLLOUT };

    MUST(poll(&wanted, 1, 0) >= 0);
    return wanted.revents;
}

short await(int fd, short events)
{
    struct pollfd wanted = { fd, events };

    MUST(poll(&wanted, 1, PATIENCE_S * 1000) == 1);
    return wanted.revents;
}

bool hears(int fd, const char *text, int flags)
{
    char got[256];

    return recv(fd, got, sizeof(got), flags) == strlen(text) && !memcmp(got, text, strlen(text));
}

bool peer_hears(Link *link, const char *text)
{
    const Record *record = peer_recv(link);

    return record->type == DATA && record->len == strlen(text) &&
           !memcmp(record->data, text, record->len);
}

bool nothing_delivered(Link *link)
{
    peer_say(link, "sentinel");
    return hears(link->fd, "sentinel", 0);
}

bool nothing_sent(Link *link)
{
    return say(link->fd, "sentinel") && peer_hears(link, "sentinel");
}
