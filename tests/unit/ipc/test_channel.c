// SPDX-License-Identifier: GPL-2.0-or-later
/* Channels: order under backlog, malformed messages, last words; and sealed memfds. */
#include "base/fd.h"
#include "ipc/channel.h"
#include "ipc/sealed.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

typedef struct {
    sd_event *loop;
    Channel *channel;
    int child;
    unsigned received;
    int broken;
} Pair;

static Inbox inbox;

static bool on_message(void *owner, const Message *message)
{
    ((Pair *)owner)->received++;
    return true;
}

static void on_broken(void *owner, int errnum)
{
    ((Pair *)owner)->broken = errnum;
}

static void set_up(Pair *pair, const void *data)
{
    static const ChannelHandlers handlers = { on_message, on_broken };
    int ends[2];

    g_assert_no_errno(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
    g_assert_cmpint(sd_event_new(&pair->loop), >=, 0);
    pair->channel = channel_new(pair->loop, ends[0], &handlers, pair, NULL);
    pair->child = ends[1];
}

static void tear_down(Pair *pair, const void *data)
{
    channel_free(pair->channel);
    fd_clear(&pair->child);
    sd_event_unref(pair->loop);
}

static void test_backlog_keeps_order_and_descriptors(Pair *pair, const void *data)
{
    const uint64_t count = 400; /* more than the socket holds */
    uint64_t next = 0;

    for (uint64_t i = 0; i < count; i++) {
        AUTO_FD int fd = dup(STDERR_FILENO);
        JobBody body = { .request = i };

        channel_send(pair->channel, &(Message){ .type = MESSAGE_JOB, .body = &body, .fd = fd });
    }
    while (next < count) {
        Message message;
        int result = message_receive(pair->child, &inbox, &message, MSG_DONTWAIT);

        if (result == -EAGAIN) {
            g_assert_cmpint(sd_event_run(pair->loop, 0), >, 0);
            continue;
        }
        g_assert_cmpint(result, ==, 0);
        g_assert_cmpuint(((JobBody *)message.body)->request, ==, next++);
        g_assert_cmpint(message.fd, >=, 0);
        inbox_clear(&inbox);
    }
    g_assert_cmpint(pair->broken, ==, 0);
}

typedef struct {
    const char *name;
    uint64_t type;
    size_t size; /* after the type */
    bool with_fd;
    int broken;
} Shape;

static const Shape shapes[] = {
    { "/channel/well-formed", MESSAGE_LOG, sizeof(LogBody) + MESSAGE_MAX_LOG, false, 0 },
    { "/channel/long-tail", MESSAGE_LOG, sizeof(LogBody) + MESSAGE_MAX_LOG + 1, false, EBADMSG },
    { "/channel/short-body", MESSAGE_RESULT, sizeof(ResultBody) - 1, false, EBADMSG },
    { "/channel/unknown-type", N_MESSAGE_TYPES, 0, false, EBADMSG },
    { "/channel/stray-descriptor", MESSAGE_READY, 0, true, EBADMSG },
    { "/channel/missing-descriptor", MESSAGE_SNAPSHOT, 0, false, EBADMSG },
};

static void test_shape(Pair *pair, const void *data)
{
    const Shape *shape = data;
    g_autoptr(Secret) bytes = secret_new(NULL, sizeof(shape->type) + shape->size);

    memcpy(bytes->data, &shape->type, sizeof(shape->type));
    g_assert_cmpint(message_send_flat(pair->child, bytes, shape->with_fd ? STDERR_FILENO : -1, 0),
                    ==, 0);
    g_assert_cmpint(sd_event_run(pair->loop, 0), >, 0);
    g_assert_cmpint(pair->broken, ==, shape->broken);
    g_assert_cmpuint(pair->received, ==, !shape->broken);
}

static void test_last_words(Pair *pair, const void *data)
{
    g_assert_cmpint(message_send(pair->child, &(Message){ .type = MESSAGE_READY }, 0), ==, 0);
    fd_clear(&pair->child);
    channel_drain(pair->channel);
    g_assert_cmpuint(pair->received, ==, 1);
    g_assert_cmpint(pair->broken, ==, EPIPE);
}

static void test_sealed(void)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static("snapshot", 8);
    AUTO_FD int fd = sealed_create(bytes, NULL);
    g_autoptr(GBytes) mapped = sealed_map(fd, NULL);

    g_assert_true(g_bytes_equal(bytes, mapped));
    g_assert_cmpint(pwrite(fd, "x", 1, 0), ==, -1);
    g_assert_cmpint(ftruncate(fd, 0), ==, -1);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add("/channel/backlog", Pair, NULL, set_up, test_backlog_keeps_order_and_descriptors,
               tear_down);
    g_test_add("/channel/last-words", Pair, NULL, set_up, test_last_words, tear_down);
    for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++)
        g_test_add(shapes[i].name, Pair, &shapes[i], set_up, test_shape, tear_down);
    g_test_add_func("/sealed/cannot-change", test_sealed);
    return g_test_run();
}
