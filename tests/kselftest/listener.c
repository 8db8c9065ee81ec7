/* SPDX-License-Identifier: GPL-2.0-or-later */
/* KDTLS_LISTEN and KDTLS_START, with the test in the daemon's place. */
#include <fcntl.h>

#include "daemon.h"
#include "fixture.h"

#define HELLO_SIZE 80
#define PEER_ID 7

static const struct kdtls_request serving = {
    .upcall = { KDTLS_ROLE_SERVER, KDTLS_MODE_X509, PATIENCE_S * 1000 },
    .flags = KDTLS_REQUIRE_CERT,
    .backlog = 2,
    .alpn = "test",
};

/* link.peer is a client of the listener, and link.fd is set when that is accepted. */
FIXTURE(site)
{
    Daemon daemon;
    int listener;
    Link link;
};

FIXTURE_VARIANT(site)
{
    const char *listener, *client;
};

/* clang-format off */
FIXTURE_VARIANT_ADD(site, ipv4) { "127.0.0.1", "127.0.0.1" };
FIXTURE_VARIANT_ADD(site, ipv6) { "::", "::1" };
FIXTURE_VARIANT_ADD(site, mapped) { "::ffff:0.0.0.0", "::ffff:127.0.0.1" };
/* clang-format on */

static int set_request(int fd, int name, const struct kdtls_request *request)
{
    return ERRNO_OF(setsockopt(fd, SOL_KDTLS, name, request, sizeof(*request)));
}

static int get(int fd, int name, void *value, socklen_t len)
{
    return ERRNO_OF(getsockopt(fd, SOL_KDTLS, name, value, &len));
}

static void open_client(Link *link, const char *address, int listener)
{
    link_open(link, address, KDTLS_1_3, KDTLS_AES_128_GCM);
    close(link->fd);
    connect_to(link->peer, listener);
}

FIXTURE_SETUP(site)
{
    isolate();
    daemon_start(&self->daemon);
    self->listener = bound_socket(variant->listener, SOCK_DGRAM);
    open_client(&self->link, variant->client, self->listener);
    MUST(!set_request(self->listener, KDTLS_LISTEN, &serving));
}

FIXTURE_TEARDOWN(site)
{
    close(self->listener);
}

static void send_hello(int client, uint8_t random)
{
    uint8_t hello[HELLO_SIZE] = { HANDSHAKE, 0xfe, 0xfd, [13] = 1, [30] = random };

    MUST(send(client, hello, sizeof(hello), 0) == sizeof(hello));
}

static Request take(Daemon *daemon, uint32_t kind)
{
    Request got = daemon_accept(daemon);
    struct kdtls_request request;

    MUST(!get(got.fd, KDTLS_REQUEST, &request, sizeof(request)));
    MUST(request.flags == (serving.flags | kind) && !strcmp(request.alpn, serving.alpn));
    return got;
}

/* Returns the errno of KDTLS_ADMIT. */
static int admit(Daemon *daemon, int client, uint8_t random)
{
    static struct kdtls_hello hello;
    Request greeter;
    int error;

    send_hello(client, random);
    greeter = take(daemon, KDTLS_REQUEST_GREET);
    MUST(!get(greeter.fd, KDTLS_NEXT_HELLO, &hello, sizeof(hello)));
    error = ERRNO_OF(setsockopt(greeter.fd, SOL_KDTLS, KDTLS_ADMIT, hello.data, hello.len));
    daemon_done(daemon, &greeter, 0, 0);
    return error;
}

static Request begin(Daemon *daemon, const Link *link, uint8_t random)
{
    Request child;

    MUST(!admit(daemon, link->peer, random));
    child = take(daemon, KDTLS_REQUEST_ADMITTED);
    MUST(recv(child.fd, NULL, 0, MARKED | MSG_TRUNC) == HELLO_SIZE);
    return child;
}

static void finish(Daemon *daemon, const Request *child, const Link *link, uint32_t peer_id)
{
    const struct kdtls_peer peer = { .identity = "CN=client" };

    MUST(!setsockopt(child->fd, SOL_KDTLS, KDTLS_PEER, &peer, sizeof(peer)));
    set_keys(child->fd, &link->tx, &link->rx);
    daemon_done(daemon, child, 0, peer_id);
}

static void establish(Daemon *daemon, int listener, Link *link, uint8_t random)
{
    Request child = begin(daemon, link, random);

    finish(daemon, &child, link, PEER_ID);
    await(listener, POLLIN);
    link->fd = get_int(listener, SOL_KDTLS, KDTLS_ACCEPT);
    MUST(link->fd >= 0);
}

CASE(site, unverified_senders_get_one_reply_each_and_no_socket)
{
    static struct kdtls_hello hello;
    int client = self->link.peer;
    Request greeter;

    for (int i = 0; i < 150; i++)
        ASSERT_TRUE(say(client, "x"));
    for (int i = 0; i < 20; i++)
        send_hello(client, i);
    greeter = take(&self->daemon, KDTLS_REQUEST_GREET);
    EXPECT_EQ(EINVAL, ERRNO_OF(setsockopt(greeter.fd, SOL_KDTLS, KDTLS_REPLY, "early", 5)));
    for (int i = 0; i < 20; i++) {
        ASSERT_EQ(0, get(greeter.fd, KDTLS_NEXT_HELLO, &hello, sizeof(hello)));
        EXPECT_EQ(i, hello.data[30]);
        ASSERT_EQ(0, setsockopt(greeter.fd, SOL_KDTLS, KDTLS_REPLY, "cookie", 6));
        EXPECT_EQ(EINVAL, ERRNO_OF(setsockopt(greeter.fd, SOL_KDTLS, KDTLS_REPLY, "again", 5)));
        EXPECT_TRUE(hears(client, "cookie", 0));
    }
    EXPECT_EQ(EAGAIN, get(greeter.fd, KDTLS_NEXT_HELLO, &hello, sizeof(hello)));
    EXPECT_EQ(1, counter("DtlsCurrSockets"));
    EXPECT_EQ(150, counter("DtlsListenDrops"));

    /* One that comes just too late for this greeter gets the next. */
    send_hello(client, 99);
    daemon_done(&self->daemon, &greeter, 0, 0);
    greeter = take(&self->daemon, KDTLS_REQUEST_GREET);
    ASSERT_EQ(0, get(greeter.fd, KDTLS_NEXT_HELLO, &hello, sizeof(hello)));
    daemon_done(&self->daemon, &greeter, 0, 0);
    WAIT_FOR(counter("DtlsCurrSockets") == 0);
}

CASE(site, accepts_without_privilege)
{
    Request child = begin(&self->daemon, &self->link, 1);
    Link *link = &self->link, before = *link;
    struct kdtls_peer peer;

    EXPECT_EQ(0, poll_now(self->listener));
    EXPECT_EQ(EAGAIN, ERRNO_OF(get_int(self->listener, SOL_KDTLS, KDTLS_ACCEPT)));
    peer_say(link, "early");
    finish(&self->daemon, &child, &before, PEER_ID);
    ASSERT_EQ(0, setuid(NOBODY));
    EXPECT_EQ(EPERM, set_request(bound_socket("::1", SOCK_DGRAM), KDTLS_LISTEN, &serving));

    await(self->listener, POLLIN);
    link->fd = get_int(self->listener, SOL_KDTLS, KDTLS_ACCEPT);
    EXPECT_EQ(FD_CLOEXEC, fcntl(link->fd, F_GETFD));
    ASSERT_EQ(0, get(link->fd, KDTLS_PEER, &peer, sizeof(peer)));
    EXPECT_EQ(PEER_ID, peer.peer_id);
    EXPECT_STREQ("CN=client", peer.identity);
    EXPECT_EQ(EISCONN, ERRNO_OF(setsockopt(link->fd, SOL_KDTLS, KDTLS_PEER, &peer, sizeof(peer))));
    await(link->fd, POLLIN);
    EXPECT_TRUE(hears(link->fd, "early", 0));

    /* An accepted socket outlives its listener. */
    close(self->listener);
    EXPECT_TRUE(nothing_sent(link) && nothing_delivered(link));
}

CASE(site, peer_that_restarts_replaces_its_session_only_on_success)
{
    Link *old = &self->link, new;
    Request child;

    establish(&self->daemon, self->listener, old, 1);
    ASSERT_EQ(0, admit(&self->daemon, old->peer, 1));
    EXPECT_EQ(1, counter("DtlsAdmitted"));

    child = begin(&self->daemon, old, 2);
    EXPECT_TRUE(nothing_delivered(old) && nothing_sent(old));
    EXPECT_GT(recv(child.fd, NULL, 0, MARKED | MSG_TRUNC), 0);
    daemon_done(&self->daemon, &child, EACCES, 0);
    WAIT_FOR(counter("DtlsCurrSockets") == 1);
    EXPECT_TRUE(nothing_delivered(old));

    for (int round = 3; round < 5; round++, *old = new) {
        new = *old;
        new.tx.secret[0]++;
        new.rx.secret[0]++;
        establish(&self->daemon, self->listener, &new, round);
        EXPECT_EQ(ECONNRESET, get_int(old->fd, SOL_KDTLS, KDTLS_ERROR));
        EXPECT_TRUE(nothing_delivered(&new) && nothing_sent(&new));
    }
}

CASE(site, peer_that_restarts_during_its_handshake)
{
    Request first = begin(&self->daemon, &self->link, 1);

    establish(&self->daemon, self->listener, &self->link, 2);
    EXPECT_EQ(ENOTCONN, ERRNO_OF(recv(first.fd, NULL, 0, MARKED)));
    daemon_done(&self->daemon, &first, ETIMEDOUT, 0);
    EXPECT_TRUE(nothing_delivered(&self->link));
}

/* A daemon that is older than the module would let such a client in. */
CASE(site, required_certificate_is_enforced)
{
    Request child = begin(&self->daemon, &self->link, 1);

    finish(&self->daemon, &child, &self->link, 0);
    WAIT_FOR(counter("DtlsCurrSockets") == 0);
    EXPECT_EQ(0, poll_now(self->listener));
}

CASE(site, backlog_is_bounded_and_closing_ends_it)
{
    Request ready = begin(&self->daemon, &self->link, 1), unfinished;
    Link second, third;

    finish(&self->daemon, &ready, &self->link, PEER_ID);
    open_client(&second, variant->client, self->listener);
    open_client(&third, variant->client, self->listener);
    unfinished = begin(&self->daemon, &second, 2);
    EXPECT_EQ(ENOBUFS, admit(&self->daemon, third.peer, 3));

    close(self->listener);
    EXPECT_TRUE(await(unfinished.fd, 0) & POLLHUP);
    daemon_done(&self->daemon, &unfinished, ETIMEDOUT, 0);
    WAIT_FOR(counter("DtlsCurrSockets") == 0);
}

LINK_FIXTURE(v13, KDTLS_1_3)

static const struct kdtls_request connecting = {
    .upcall = { KDTLS_ROLE_CLIENT, KDTLS_MODE_ANON, PATIENCE_S * 1000, .peer_name = "server.test" },
};

CASE(v13, bad_requests)
{
    int fd = bound_socket("::1", SOCK_DGRAM);
    struct kdtls_request bad[6];

    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        bad[i] = serving;
    bad[0].flags = KDTLS_REQUEST_GREET;
    bad[1].export_len = 1;
    bad[2].reserved[53] = 1;
    bad[3].backlog = KDTLS_MAX_BACKLOG + 1;
    memset(bad[4].alpn, 'a', sizeof(bad[4].alpn));
    bad[5] = connecting;
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        EXPECT_EQ(EINVAL, set_request(fd, KDTLS_LISTEN, &bad[i]));
    EXPECT_EQ(EINVAL, set_request(self->link.fd, KDTLS_LISTEN, &serving));
    EXPECT_EQ(EINVAL, set_request(socket(AF_INET, SOCK_DGRAM, 0), KDTLS_LISTEN, &serving));
    ASSERT_EQ(0, set_request(fd, KDTLS_LISTEN, &serving));
    EXPECT_EQ(EBUSY, set_request(fd, KDTLS_LISTEN, &serving));
    EXPECT_EQ(EOPNOTSUPP, ERRNO_OF(send(fd, "x", 1, 0)));
    EXPECT_EQ(ESRCH, set_request(self->link.fd, KDTLS_START, &connecting));
}

CASE(v13, start_completes_through_poll)
{
    Link *link = &self->link;
    Daemon daemon;
    Request got;

    daemon_start(&daemon);
    ASSERT_EQ(0, set_request(link->fd, KDTLS_START, &connecting));
    EXPECT_EQ(EALREADY, set_request(link->fd, KDTLS_START, &connecting));
    got = daemon_accept(&daemon);
    EXPECT_STREQ("server.test", got.peer_name);
    set_keys(got.fd, &link->tx, &link->rx);
    peer_say(link, "early");

    /* The daemon may still refuse a peer whose keys it has set. */
    EXPECT_EQ(0, poll_now(link->fd));
    EXPECT_EQ(EINPROGRESS, get_int(link->fd, SOL_KDTLS, KDTLS_ERROR));
    EXPECT_EQ(ENOTCONN, ERRNO_OF(send(link->fd, "x", 1, 0)));
    daemon_done(&daemon, &got, 0, 0);
    EXPECT_EQ(POLLOUT, await(link->fd, POLLOUT));
    EXPECT_TRUE(hears(link->fd, "early", 0) && nothing_sent(link));
}

CASE(v13, start_fails_through_poll)
{
    struct kdtls_request brief = connecting;
    Daemon daemon;
    Request got;
    Link silent;

    daemon_start(&daemon);
    close(self->link.peer);
    ASSERT_EQ(0, set_request(self->link.fd, KDTLS_START, &connecting));
    got = daemon_accept(&daemon);
    ASSERT_EQ(5, send(got.fd, "hello", 5, MARKED));
    EXPECT_EQ(POLLIN, await(got.fd, POLLIN | POLLOUT));
    EXPECT_EQ(ECONNREFUSED, ERRNO_OF(recv(got.fd, NULL, 0, MARKED)));
    daemon_done(&daemon, &got, EACCES, 0);
    EXPECT_EQ(POLLERR | POLLHUP, await(self->link.fd, POLLOUT));
    EXPECT_EQ(EACCES, get_int(self->link.fd, SOL_KDTLS, KDTLS_ERROR));

    /* Nobody answers this one, and its owner goes away. */
    link_open(&silent, "::1", KDTLS_1_3, KDTLS_AES_128_GCM);
    brief.upcall.timeout_ms = 1;
    ASSERT_EQ(0, set_request(silent.fd, KDTLS_START, &brief));
    close(silent.fd);
    WAIT_FOR(counter("DtlsCurrSockets") == 1);
}

TEST_HARNESS_MAIN
