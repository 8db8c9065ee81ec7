/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Races, for a machine with two CPUs and slub_debug. Much of the verdict is the kernel's log.
 * The fixture "unload" needs the module's path in KDTLS_MODULE, and no other user of it.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#include "fixture.h"

#define MAX_NUMBERS (1 << 22)

LINK_FIXTURE(race, KDTLS_1_3)
LINK_FIXTURE(unload, KDTLS_1_3)

typedef struct {
    pthread_t thread;
    Link *link;
    int fd;
    atomic_long done;
} Actor;

static atomic_bool stop;
static atomic_uint next_number;
static atomic_bool seen[MAX_NUMBERS];

/* Actors alternate between the first two CPUs. */
static void start(Actor *actor, void *(*act)(void *), Link *link, int fd)
{
    static int started;
    pthread_attr_t attr;
    cpu_set_t cpus;

    *actor = (Actor){ .link = link, .fd = fd };
    CPU_ZERO(&cpus);
    CPU_SET(started++ % 2, &cpus);
    MUST(!pthread_attr_init(&attr) && !pthread_attr_setaffinity_np(&attr, sizeof(cpus), &cpus));
    MUST(!pthread_create(&actor->thread, &attr, act, actor));
    pthread_attr_destroy(&attr);
}

static void finish(Actor *actors, size_t count)
{
    stop = true;
    for (size_t i = 0; i < count; i++)
        MUST(!pthread_join(actors[i].thread, NULL));
    stop = false;
}

/* Both ends are the module. */
static void start_both(Link *link)
{
    link_start(link);
    MUST(!attach(link->peer));
    set_keys(link->peer, &link->rx, &link->tx);
}

static size_t fill(uint32_t *words, uint32_t number)
{
    size_t count = 1 + number % 300;

    for (size_t i = 0; i < count; i++)
        words[i] = number;
    return count * sizeof(*words);
}

static void *send_numbers(void *data)
{
    Actor *actor = data;
    uint32_t words[300];

    for (; !stop; actor->done++) {
        MUST(send(actor->fd, words, fill(words, next_number++), 0) > 0);
        sched_yield();
    }
    return NULL;
}

static void *check_numbers(void *data)
{
    uint32_t got[301], wanted[300];
    Actor *actor = data;

    while (!stop) {
        struct pollfd readable = { actor->fd, POLLIN };
        bool peek = actor->done++ % 3 == 0;
        ssize_t len;

        poll(&readable, 1, 20);
        len = recv(actor->fd, got, sizeof(got), MSG_DONTWAIT | (peek ? MSG_PEEK : 0));
        if (len < 0 && errno == EAGAIN)
            continue;
        MUST(len > 0 && len == fill(wanted, got[0]) && !memcmp(got, wanted, len));
        MUST(peek || (got[0] < MAX_NUMBERS && !atomic_exchange(&seen[got[0]], true)));
    }
    return NULL;
}

CASE(race, send_receive_and_rekey)
{
    Link *link = &self->link;
    Actor actors[8];

    start_both(link);
    for (int i = 0; i < 8; i++)
        start(actors + i, i < 4 ? send_numbers : check_numbers, link,
              i & 2 ? link->fd : link->peer);
    for (int i = 0; i < 40; i++) {
        int fd = i % 2 ? link->fd : link->peer;
        uint64_t epoch = info(fd).tx_epoch;
        long records = counter("DtlsRxRecords");

        ASSERT_EQ(0, update_keys(fd, i % 3 == 0));
        WAIT_FOR(info(fd).tx_epoch > epoch && counter("DtlsRxRecords") > records + 50);
    }
    finish(actors, 8);
    EXPECT_GE(counter("DtlsRxRekeyOk"), 40);
    EXPECT_EQ(0,
              counter("DtlsRxMalformed") + counter("DtlsRxUnexpected") + counter("DtlsRxReplay"));
}

static void *flood(void *data)
{
    Actor *actor = data;
    uint32_t words[300];

    for (; !stop; actor->done++) {
        MUST(send(actor->fd, words, fill(words, 200), 0) > 0);
        if (actor->done % 4 == 0)
            MUST(!update_keys(actor->fd, 1));
    }
    return NULL;
}

/* Closes a socket with records queued and arriving, and key updates under way both ways. */
CASE(race, close)
{
    for (int round = 0; round < 60; round++) {
        Actor actor;
        Link link;

        link_open(&link, round % 2 ? "::1" : "127.0.0.1", KDTLS_1_3, KDTLS_AES_128_GCM + round % 4);
        start_both(&link);
        start(&actor, flood, &link, link.peer);
        while (actor.done <= round % 13)
            sched_yield();
        close(link.fd);
        finish(&actor, 1);
        close(link.peer);
    }
    EXPECT_EQ(0, counter("DtlsCurrSockets"));
    EXPECT_GT(counter("DtlsRxRecords"), 0);
    EXPECT_GT(counter("DtlsRxRekeyOk"), 0);
}

static void *attach_and_key(void *data)
{
    Actor *actor = data;

    actor->done += !attach(actor->fd);
    actor->done += !set_key(actor->fd, KDTLS_TX, &actor->link->tx);
    actor->done += !set_key(actor->fd, KDTLS_RX, &actor->link->rx);
    return NULL;
}

static void *send_once_attached(void *data)
{
    Actor *actor = data;

    while (info(actor->fd).state == KDTLS_STATE_DETACHED)
        sched_yield();
    while (!say(actor->fd, "secret")) {
        MUST(errno == ENOTCONN && say(actor->link->peer, "noise"));
        recv(actor->fd, NULL, 0, MARKED | MSG_DONTWAIT);
        hold(actor->fd);
        sched_yield();
    }
    return NULL;
}

CASE(race, attach_key_and_send)
{
    for (int round = 0; round < 60; round++) {
        Actor actors[3];
        Link link;

        link_open(&link, "127.0.0.1", KDTLS_1_3, KDTLS_AES_128_GCM);
        start(actors, send_once_attached, &link, link.fd);
        start(actors + 1, attach_and_key, &link, link.fd);
        start(actors + 2, attach_and_key, &link, link.fd);
        finish(actors, 3);
        ASSERT_EQ(3, actors[1].done + actors[2].done);
        ASSERT_TRUE(peer_hears(&link, "secret"));
        link_close(&link);
    }
}

static int remove_module(void)
{
    return syscall(SYS_delete_module, "kdtls", O_NONBLOCK);
}

static void *use_briefly(void *data)
{
    Actor *actor = data;

    while (!stop) {
        Link link;

        link_open(&link, "127.0.0.1", KDTLS_1_3, KDTLS_AES_128_GCM);
        if (attach(link.fd)) {
            MUST(errno == ENOPROTOOPT);
        } else {
            MUST(ERRNO_OF(remove_module()) == EWOULDBLOCK);
            set_keys(link.fd, &link.tx, &link.rx);
            MUST(nothing_delivered(&link));
            peer_send_key_update(&link, true);
            actor->done++;
        }
        link_close(&link);
        usleep(20000);
    }
    return NULL;
}

/* Unloads as soon as the last socket is closed, while its memory is still waiting to be freed. */
CASE(unload, while_sockets_come_and_go)
{
    const char *path = getenv("KDTLS_MODULE");
    Actor actor;

    if (!path)
        SKIP(return, "KDTLS_MODULE is not set");
    start(&actor, use_briefly, NULL, -1);
    for (int round = 0; round < 8; round++) {
        int module = open(path, O_RDONLY);

        for (long before = actor.done; actor.done == before;)
            sched_yield();
        while (remove_module())
            ASSERT_EQ(EWOULDBLOCK, errno);
        ASSERT_EQ(0, syscall(SYS_finit_module, module, "", 0));
        close(module);
    }
    finish(&actor, 1);
}

TEST_HARNESS_MAIN
