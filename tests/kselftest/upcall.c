/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Upcalls from a program and from a kernel consumer, with the test in the daemon's place. */
#include <fcntl.h>
#include <keyutils.h>
#include <linux/tls.h>
#include <netinet/tcp.h>
#include <pthread.h>

#include "daemon.h"
#include "fixture.h"

#define CONSUMER "/dev/kdtls_consumer"

LINK_FIXTURE(program, KDTLS_1_3)
LINK_FIXTURE(consumer, KDTLS_1_3)

/* A call that blocks until the daemon answers. */
typedef struct {
    pthread_t thread;
    int fd;
    struct kdtls_upcall request;
    char command[64]; /* for the consumer's device; if empty, the call is KDTLS_UPCALL */
    int error;
} Call;

static const struct kdtls_upcall anonymous = {
    .role = KDTLS_ROLE_CLIENT,
    .mode = KDTLS_MODE_ANON,
    .timeout_ms = PATIENCE_S * 1000,
};

static int upcall(int fd, struct kdtls_upcall *request)
{
    socklen_t len = sizeof(*request);

    return ERRNO_OF(getsockopt(fd, SOL_KDTLS, KDTLS_UPCALL, request, &len));
}

static void *make_call(void *data)
{
    Call *call = data;

    if (*call->command)
        call->error = ERRNO_OF(write(call->fd, call->command, strlen(call->command)));
    else
        call->error = upcall(call->fd, &call->request);
    return NULL;
}

static Request begin(Call *call, Daemon *daemon)
{
    daemon_start(daemon);
    MUST(!pthread_create(&call->thread, NULL, make_call, call));
    return daemon_accept(daemon);
}

static int end(Call *call)
{
    MUST(!pthread_join(call->thread, NULL));
    return call->error;
}

static bool is_useless(Link *link)
{
    return info(link->fd).state == KDTLS_STATE_FAILED &&
           ERRNO_OF(send(link->fd, "x", 1, 0)) == ENOTCONN &&
           ERRNO_OF(send(link->fd, "x", 1, MARKED)) == ENOTCONN &&
           ERRNO_OF(recv(link->fd, NULL, 0, 0)) == ENOTCONN &&
           ERRNO_OF(set_key(link->fd, KDTLS_RX, &link->rx)) == ENOTCONN &&
           poll_now(link->peer) == POLLOUT;
}

static int add_user_key(const char *name)
{
    int serial = add_key("user", name, "x", 1, KEY_SPEC_PROCESS_KEYRING);

    MUST(serial > 0);
    return serial;
}

static int connected_tcp(int *peer)
{
    int listener = bound_socket("::1", SOCK_STREAM), fd = bound_socket("::1", SOCK_STREAM);

    MUST(!listen(listener, 1));
    connect_to(fd, listener);
    *peer = accept(listener, NULL, NULL);
    MUST(*peer >= 0);
    return fd;
}

CASE(program, every_role_and_mode)
{
    int one = add_user_key("one"), two = add_user_key("two");
    const struct kdtls_upcall requests[] = {
        { KDTLS_ROLE_CLIENT, KDTLS_MODE_ANON, .peer_name = "server.test" },
        { KDTLS_ROLE_CLIENT, KDTLS_MODE_PSK, 20000, .psk = one },
        { KDTLS_ROLE_CLIENT, KDTLS_MODE_X509, 20000, .cert = one, .privkey = two },
        { KDTLS_ROLE_SERVER, KDTLS_MODE_PSK, 20000, .keyring = KEY_SPEC_USER_KEYRING },
        { KDTLS_ROLE_SERVER, KDTLS_MODE_X509, 20000 },
    };

    for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
        Call call = { .request = requests[i] };
        Daemon daemon;
        Request got;
        Link link;

        link_open(&link, "::1", KDTLS_1_3, KDTLS_AES_128_GCM);
        call.fd = link.fd;
        got = begin(&call, &daemon);
        EXPECT_EQ(requests[i].role, got.type);
        EXPECT_EQ(requests[i].mode, got.mode);
        EXPECT_EQ(i ? 20000 : KDTLS_DEFAULT_TIMEOUT_MS, got.timeout_ms);
        EXPECT_EQ(requests[i].psk, got.identity);
        EXPECT_EQ(requests[i].cert, got.cert);
        EXPECT_EQ(requests[i].privkey, got.privkey);
        EXPECT_STREQ(requests[i].peer_name, got.peer_name);
        EXPECT_EQ(EALREADY,
                  upcall(link.fd, &(struct kdtls_upcall){ KDTLS_ROLE_CLIENT, KDTLS_MODE_ANON }));

        set_keys(got.fd, &link.tx, &link.rx);
        daemon_done(&daemon, &got, 0, 40 + i);
        ASSERT_EQ(0, end(&call));
        EXPECT_EQ(40 + i, call.request.peer_id);
        EXPECT_TRUE(nothing_sent(&link) && nothing_delivered(&link));
        EXPECT_EQ(EALREADY, upcall(link.fd, &call.request));
    }
}

CASE(program, bad_requests)
{
    int key = add_user_key("key");
    struct kdtls_upcall bad[] = {
        { 0, KDTLS_MODE_ANON },
        { KDTLS_ROLE_CLIENT, 4 },
        { KDTLS_ROLE_SERVER, KDTLS_MODE_ANON },
        { KDTLS_ROLE_CLIENT, KDTLS_MODE_PSK },
        { KDTLS_ROLE_CLIENT, KDTLS_MODE_X509, .cert = key },
        { KDTLS_ROLE_CLIENT, KDTLS_MODE_X509, .psk = key },
        { KDTLS_ROLE_CLIENT, KDTLS_MODE_ANON, .cert = key, .privkey = key },
        { KDTLS_ROLE_CLIENT, KDTLS_MODE_ANON, KDTLS_MAX_TIMEOUT_MS + 1 },
        { KDTLS_ROLE_CLIENT, KDTLS_MODE_ANON, .reserved[7] = 1 },
    };
    struct kdtls_upcall request = anonymous;
    int fd = self->link.fd;

    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        EXPECT_EQ(EINVAL, upcall(fd, &bad[i]));
    EXPECT_EQ(ENOTCONN, upcall(bound_socket("::1", SOCK_DGRAM), &request));
    EXPECT_EQ(ENOTCONN, upcall(bound_socket("::1", SOCK_STREAM), &request));
    memset(request.peer_name, 'n', sizeof(request.peer_name));
    EXPECT_EQ(EINVAL, upcall(fd, &request));

    request = (struct kdtls_upcall){ KDTLS_ROLE_CLIENT, KDTLS_MODE_PSK, .psk = key };
    ASSERT_EQ(0, keyctl_setperm(key, 0));
    EXPECT_EQ(ENOKEY, upcall(fd, &request));
    EXPECT_EQ(KDTLS_STATE_DETACHED, info(fd).state);
}

CASE(program, needs_the_hosts_net_admin)
{
    struct kdtls_upcall request = anonymous;
    Link link;

    ASSERT_EQ(0, setuid(NOBODY));
    EXPECT_EQ(EPERM, upcall(self->link.fd, &request));
    ASSERT_EQ(0, unshare(CLONE_NEWUSER));
    isolate();
    link_open(&link, "::1", KDTLS_1_3, KDTLS_AES_128_GCM);
    EXPECT_EQ(EPERM, upcall(link.fd, &request));
    EXPECT_EQ(KDTLS_STATE_DETACHED, info(link.fd).state);
}

CASE(program, no_daemon)
{
    struct kdtls_upcall request = anonymous;

    EXPECT_EQ(ESRCH, upcall(self->link.fd, &request));
    EXPECT_TRUE(is_useless(&self->link));
}

CASE(program, refused_after_keying)
{
    Call call = { .fd = self->link.fd, .request = anonymous };
    Daemon daemon;
    Request got = begin(&call, &daemon);

    set_keys(got.fd, &self->link.tx, &self->link.rx);
    daemon_done(&daemon, &got, EACCES, 0);
    EXPECT_EQ(EACCES, end(&call));
    EXPECT_TRUE(is_useless(&self->link));
}

CASE(program, success_with_one_key)
{
    Call call = { .fd = self->link.fd, .request = anonymous };
    Daemon daemon;
    Request got = begin(&call, &daemon);

    ASSERT_EQ(0, set_key(got.fd, KDTLS_TX, &self->link.tx));
    daemon_done(&daemon, &got, 0, 0);
    EXPECT_EQ(EPROTO, end(&call));
    EXPECT_TRUE(is_useless(&self->link));
}

CASE(program, silent_daemon)
{
    Call call = { .fd = self->link.fd, .request = anonymous };
    Daemon daemon;
    Request got;

    call.request.timeout_ms = 3000;
    got = begin(&call, &daemon);
    EXPECT_EQ(ETIMEDOUT, end(&call));
    daemon_done(&daemon, &got, 0, 0);
    EXPECT_TRUE(is_useless(&self->link));
}

CASE(program, killed_while_waiting)
{
    struct kdtls_upcall request = anonymous;
    Daemon daemon;
    Request got;
    pid_t child;

    daemon_start(&daemon);
    child = fork();
    if (!child)
        _exit(upcall(self->link.fd, &request));
    got = daemon_accept(&daemon);
    ASSERT_EQ(0, kill(child, SIGTERM));
    ASSERT_EQ(child, waitpid(child, NULL, 0));
    daemon_done(&daemon, &got, 0, 0);
    EXPECT_TRUE(is_useless(&self->link));
}

CASE(program, tcp_comes_back_with_ktls_or_shut)
{
    struct tls12_crypto_info_aes_gcm_128 key = { .info = { TLS_1_3_VERSION,
                                                           TLS_CIPHER_AES_GCM_128 } };

    for (int steps = 0; steps <= 3; steps++) {
        int peer;
        Call call = { .fd = connected_tcp(&peer), .request = anonymous };
        Daemon daemon;
        Request got = begin(&call, &daemon);

        if (steps >= 1)
            ASSERT_EQ(0, setsockopt(got.fd, SOL_TCP, TCP_ULP, "tls", 3));
        for (int direction = TLS_TX; direction < steps; direction++)
            ASSERT_EQ(0, setsockopt(got.fd, SOL_TLS, direction, &key, sizeof(key)));
        daemon_done(&daemon, &got, 0, 0);
        EXPECT_EQ(steps == 3 ? 0 : EPROTO, end(&call));
        send(call.fd, "x", 1, MSG_NOSIGNAL);
        /* A whole TLS record, or the end of the stream. */
        EXPECT_EQ(steps == 3 ? 23 : 0, recv(peer, (char[64]){ 0 }, 64, 0));
        close(peer);
        close(call.fd);
    }
}

/* Has the consumer module connect to a new peer. Returns the kernel's request. */
static Request begin_consumer(Link *link, Call *call, Daemon *daemon)
{
    struct sockaddr_in address = { 0 };
    socklen_t len = sizeof(address);

    link_close(link);
    link->peer = bound_socket("127.0.0.1", SOCK_DGRAM);
    link->fd = call->fd = open(CONSUMER, O_RDWR);
    MUST(link->fd >= 0 && !getsockname(link->peer, (struct sockaddr *)&address, &len));
    sprintf(call->command, "client-anon 0 127.0.0.1 %d server.test 0", ntohs(address.sin_port));
    return begin(call, daemon);
}

CASE(consumer, sends_receives_and_closes)
{
    Link *link = &self->link;
    const Record *record;
    Call call = { 0 };
    Daemon daemon;
    Request got = begin_consumer(link, &call, &daemon);
    char text[8] = "";

    EXPECT_STREQ("server.test", got.peer_name);
    connect_to(link->peer, got.fd);
    set_keys(got.fd, &link->tx, &link->rx);
    daemon_done(&daemon, &got, 0, 0);
    ASSERT_EQ(0, end(&call));

    ASSERT_EQ(4, write(link->fd, "ping", 4));
    EXPECT_TRUE(peer_hears(link, "ping"));
    peer_say(link, "pong");
    EXPECT_EQ(4, read(link->fd, text, sizeof(text)));
    EXPECT_STREQ("pong", text);

    close(link->fd);
    record = peer_recv(link);
    EXPECT_EQ(ALERT, record->type);
    EXPECT_EQ(0, memcmp(record->data, "\1\0", 2));
    WAIT_FOR(counter("DtlsCurrSockets") == 0);
}

CASE(consumer, failed_handshake_leaks_nothing)
{
    Link *link = &self->link;
    Call call = { 0 };
    Daemon daemon;
    Request got = begin_consumer(link, &call, &daemon);

    daemon_done(&daemon, &got, EACCES, 0);
    EXPECT_EQ(EACCES, end(&call));
    EXPECT_EQ(ENOTCONN, ERRNO_OF(write(link->fd, "secret", 6)));
    close(link->fd);
    EXPECT_EQ(POLLOUT, poll_now(link->peer));
}

TEST_HARNESS_MAIN
