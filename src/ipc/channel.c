// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads a child's messages from the event loop, and queues the messages for it. */
#include "ipc/channel.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>

/* A child that is this far behind is not reading at all. */
#define MAX_QUEUED 65536

/* So that one talkative child cannot keep the loop from the kernel's short queue. */
#define MAX_READS_PER_TURN 32

typedef struct {
    Secret *bytes;
    int fd;
} QueuedMessage;

struct Channel {
    int fd;
    sd_event_source *source; /* This is NULL once broken. */
    const ChannelHandlers *handlers;
    void *owner;
    GQueue queue;
};

static void queued_free(void *data)
{
    QueuedMessage *queued = data;

    secret_free(queued->bytes);
    fd_clear(&queued->fd);
    g_free(queued);
}

static void stop(Channel *channel)
{
    loop_remove(&channel->source);
    g_queue_clear_full(&channel->queue, queued_free);
}

static void break_off(Channel *channel, int errnum)
{
    if (!channel->source)
        return;
    stop(channel);
    channel->handlers->on_broken(channel->owner, errnum);
}

static void watch(Channel *channel, uint32_t events)
{
    int result = sd_event_source_set_io_events(channel->source, events);

    if (result < 0)
        break_off(channel, -result);
}

static void flush(Channel *channel)
{
    QueuedMessage *next;

    while ((next = g_queue_peek_head(&channel->queue))) {
        int result = message_send_flat(channel->fd, next->bytes, next->fd, MSG_DONTWAIT);

        if (result < 0) {
            if (result != -EAGAIN)
                break_off(channel, -result);
            return;
        }
        queued_free(g_queue_pop_head(&channel->queue));
    }
    watch(channel, EPOLLIN);
}

/* Returns false when there is nothing more to read. */
static bool read_one(Channel *channel)
{
    static Inbox inbox;
    Message message;
    int result = message_receive(channel->fd, &inbox, &message, MSG_DONTWAIT);

    if (result == 0 && !channel->handlers->on_message(channel->owner, &message))
        result = -EBADMSG;
    inbox_clear(&inbox);
    if (result < 0 && result != -EAGAIN)
        break_off(channel, -result);
    return result == 0;
}

void channel_drain(Channel *channel)
{
    /* A process that the child has left behind could otherwise keep us here. */
    shutdown(channel->fd, SHUT_RD);
    while (channel->source && read_one(channel))
        ;
}

static int on_ready(sd_event_source *source, int fd, uint32_t events, void *data)
{
    Channel *channel = data;

    for (int i = 0; i < MAX_READS_PER_TURN && channel->source && read_one(channel); i++)
        ;
    if (channel->source && events & EPOLLOUT)
        flush(channel);
    return 0;
}

Channel *channel_new(sd_event *loop, int fd, const ChannelHandlers *handlers, void *owner,
                     GError **error)
{
    Channel *channel = g_new0(Channel, 1);

    channel->fd = fd;
    channel->handlers = handlers;
    channel->owner = owner;
    if (loop_check(sd_event_add_io(loop, &channel->source, fd, EPOLLIN, on_ready, channel), error))
        return channel;
    channel_free(channel);
    return NULL;
}

void channel_free(Channel *channel)
{
    if (!channel)
        return;
    stop(channel);
    close(channel->fd);
    g_free(channel);
}

static void enqueue(Channel *channel, const Message *message)
{
    bool with_fd = message_carries_fd(message->type);
    int fd = with_fd ? fcntl(message->fd, F_DUPFD_CLOEXEC, 0) : -1;
    QueuedMessage *queued;

    if (with_fd && fd < 0) {
        break_off(channel, errno);
        return;
    }
    queued = g_new(QueuedMessage, 1);
    *queued = (QueuedMessage){ message_flatten(message), fd };
    g_queue_push_tail(&channel->queue, queued);
    if (channel->queue.length > MAX_QUEUED)
        break_off(channel, ENOBUFS);
    else
        watch(channel, EPOLLIN | EPOLLOUT);
}

void channel_send(Channel *channel, const Message *message)
{
    int result;

    if (!channel->source)
        return;
    result = channel->queue.length ? -EAGAIN : message_send(channel->fd, message, MSG_DONTWAIT);
    if (result == -EAGAIN)
        enqueue(channel, message);
    else if (result < 0)
        break_off(channel, -result);
}
