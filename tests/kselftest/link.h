/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A socket under test, connected over loopback to a plain UDP socket that plays the peer. */
#pragma once

#include <netinet/in.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "wire.h"

#define PATIENCE_S 60
#define MARKED KDTLS_MSG_HANDSHAKE
#define NOBODY 65534

/* The errno of a call that must fail, or 0. */
#define ERRNO_OF(call) ((call) < 0 ? errno : 0)

#define WAIT_FOR(condition)                                                                        \
    for (int tries = 0; !(condition); tries++, usleep(10000))                                      \
    MUST(tries < PATIENCE_S * 100 && #condition)

typedef struct {
    int fd;
    int peer;
    struct kdtls_key tx; /* as the peer expects the socket's next record */
    struct kdtls_key rx; /* as the peer makes its own next record */
} Link;

/* Moves to a new network namespace, and to one CPU so that loopback keeps datagrams in order. */
void isolate(void);
void set_mtu(int mtu);
void run(const char *command);

/* From /proc/net/kdtls_stat. rejected() sums all that the record layer turned away. */
long counter(const char *name);
long rejected(void);

/* An address is "127.0.0.1", "::1" or "::ffff:127.0.0.1". */
int bound_socket(const char *address, int type);
void connect_to(int fd, int other);
void link_open(Link *link, const char *address, uint16_t version, uint16_t cipher);
void link_close(Link *link);

/* The module's options. Those that return int give -1 and set errno. */
int attach(int fd);
int set_key(int fd, int direction, const struct kdtls_key *key);
int set_int(int fd, int level, int name, int value);
int get_int(int fd, int level, int name);
int hold(int fd);
int update_keys(int fd, int request_peer);
int max_payload(int fd);
struct kdtls_info info(int fd);
void set_keys(int fd, const struct kdtls_key *tx, const struct kdtls_key *rx);

/* Attaches and keys link->fd. */
void link_start(Link *link);

/* The peer's records, under link->rx. peer_recv()'s result lasts until its next call. */
void peer_send(Link *link, uint8_t type, const void *data, size_t len);
void peer_say(Link *link, const char *text);
void peer_send_numbered(Link *link, uint64_t seq, const char *text);
void peer_send_key_update(Link *link, bool request);
void peer_send_ack(Link *link, uint64_t epoch, uint64_t seq);
const Record *peer_recv(Link *link);

bool say(int fd, const char *text);
ssize_t send_typed(int fd, uint8_t type, const void *data, size_t len);
ssize_t recv_typed(int fd, uint8_t *type, void *data, size_t len);
short poll_now(int fd);
short await(int fd, short events);

/* One send that UDP or kdtls cuts into pieces of @size. */
ssize_t send_segments(int fd, const void *data, size_t len, uint16_t size);

/* A receive on a socket with UDP_GRO. *@size is that of the pieces, or 0 if there is one. */
ssize_t recv_segments(int fd, void *data, size_t len, int *size);

/* Whether the next thing to arrive is this text. */
bool hears(int fd, const char *text, int flags);
bool peer_hears(Link *link, const char *text);

/* Whether a new record is the next thing to arrive: nothing came before, and the link works. */
bool nothing_delivered(Link *link);
bool nothing_sent(Link *link);
