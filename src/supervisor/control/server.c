// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/control/server.h"

#include "base/fd.h"
#include "ipc/descriptor.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define MAX_CALLERS 16

/* tlshdctl sends its request at once. */
#define REQUEST_US (5 * SEC)

#define PAUSE_US SEC

struct Control {
    sd_event *loop;
    ControlHandler handler;
    void *owner;
    struct sockaddr_un address;
    int fd;
    sd_event_source *io;
    sd_event_source *pause;
    GPtrArray *clients; /* It owns these ControlClients. */
};

struct ControlClient {
    Control *control;
    int fd;
    char *name;
    sd_event_source *io;
    sd_event_source *timer;
    GByteArray *request; /* This is NULL once it is complete. */
    int attached;        /* This is the descriptor that came with the request, or -1. */
    GBytes *reply;
    size_t sent;
    void *state;
    GDestroyNotify release;
};

static void control_client_free(void *data)
{
    ControlClient *client = data;

    if (client->release)
        client->release(client->state);
    loop_remove(&client->io);
    loop_remove(&client->timer);
    close(client->fd);
    fd_clear(&client->attached);
    g_clear_pointer(&client->request, g_byte_array_unref);
    g_bytes_unref(client->reply);
    g_free(client->name);
    g_free(client);
}

const char *control_client_name(const ControlClient *client)
{
    return client->name;
}

int control_client_descriptor(const ControlClient *client)
{
    return client->attached;
}

void control_client_attach(ControlClient *client, void *state, GDestroyNotify release)
{
    client->state = state;
    client->release = release;
}

static void watch(ControlClient *client, uint32_t events)
{
    if (sd_event_source_set_io_events(client->io, events) < 0)
        loop_set_timer(client->timer, 0);
}

void control_client_reply(ControlClient *client, GVariantBuilder *dict)
{
    client->reply = control_frame(g_variant_builder_end(dict));
    watch(client, EPOLLOUT);
}

void control_client_refuse(ControlClient *client, const char *why)
{
    GVariantBuilder dict = DICT_INIT;

    dict_text(&dict, "error", why);
    control_client_reply(client, &dict);
}

/* Sends a refusal before hanging up. It is short enough for any socket's buffer. */
static void turn_away(int fd, const char *why)
{
    GVariantBuilder dict = DICT_INIT;
    g_autoptr(GBytes) frame = NULL;

    dict_text(&dict, "error", why);
    frame = control_frame(g_variant_builder_end(&dict));
    send(fd, g_bytes_get_data(frame, NULL), g_bytes_get_size(frame), MSG_NOSIGNAL);
}

static void take_request(ControlClient *client)
{
    g_autoptr(GByteArray) request = g_steal_pointer(&client->request);
    g_autoptr(GError) error = NULL;
    ControlVerb verb;
    g_autoptr(GArray) ids = control_parse_request(
        request->data + sizeof(ControlSize), request->len - sizeof(ControlSize), &verb, &error);

    watch(client, 0);
    loop_set_timer(client->timer, loop_now_us() + CONTROL_TIMEOUT_S * SEC);
    if (ids)
        client->control->handler(client->control->owner, client, verb, ids);
    else
        control_client_refuse(client, error->message);
}

/* These two return whether to keep the caller. */
static bool read_more(ControlClient *client)
{
    uint8_t chunk[16384];
    AUTO_FD int fd = -1;
    int seen;
    ssize_t count =
        descriptor_receive(client->fd, &(struct iovec){ chunk, sizeof(chunk) }, 0, &fd, &seen);
    ControlSize size;

    if (count <= 0)
        return count < 0 && errno == EAGAIN;
    if (seen & MSG_CTRUNC) {
        turn_away(client->fd, "tlshd has no room for the request's descriptor; try again");
        return false;
    }
    if (client->attached < 0)
        client->attached = fd_steal(&fd);
    g_byte_array_append(client->request, chunk, (unsigned)count);
    if (client->request->len < sizeof(size))
        return true;
    memcpy(&size, client->request->data, sizeof(size));
    if (size > CONTROL_MAX_REQUEST) {
        turn_away(client->fd, "The request is too large");
        return false;
    }
    if (client->request->len >= sizeof(size) + size)
        take_request(client);
    return true;
}

static bool write_more(ControlClient *client)
{
    size_t size;
    const uint8_t *reply = g_bytes_get_data(client->reply, &size);
    ssize_t count = send(client->fd, reply + client->sent, size - client->sent, MSG_NOSIGNAL);

    if (count < 0)
        return errno == EAGAIN;
    client->sent += (size_t)count;
    return client->sent < size;
}

static int on_caller(sd_event_source *source, int fd, uint32_t events, void *data)
{
    ControlClient *client = data;

    /* Between the request and the reply, the only event is a hang-up. */
    if (!(client->request ? read_more(client) : client->reply && write_more(client)))
        g_ptr_array_remove_fast(client->control->clients, client);
    return 0;
}

static int on_timeout(sd_event_source *source, uint64_t now_us, void *data)
{
    ControlClient *client = data;

    if (!client->reply)
        turn_away(client->fd, client->request ? "The request did not arrive in time"
                                              : "tlshd has not finished in time; see its log");
    g_ptr_array_remove_fast(client->control->clients, client);
    return 0;
}

static void add_caller(Control *control, int fd, const struct ucred *who)
{
    sd_event *loop = control->loop;
    ControlClient *client = g_new0(ControlClient, 1);

    client->control = control;
    client->fd = fd;
    client->attached = -1;
    client->name = g_strdup_printf("process %d (uid %u)", who->pid, who->uid);
    client->request = g_byte_array_new();
    if (sd_event_add_io(loop, &client->io, fd, EPOLLIN, on_caller, client) >= 0 &&
        loop_add_timer(loop, &client->timer, loop_now_us() + REQUEST_US, on_timeout, client, NULL))
        g_ptr_array_add(control->clients, client);
    else
        control_client_free(client);
}

static int on_connection(sd_event_source *source, int listening, uint32_t events, void *data)
{
    Control *control = data;
    AUTO_FD int fd = accept4(listening, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    socklen_t size = sizeof(struct ucred);
    struct ucred who;

    if (fd < 0) {
        /* Out of descriptors, the socket stays readable and would spin the loop. */
        sd_event_source_set_enabled(source, SD_EVENT_OFF);
        loop_set_timer(control->pause, loop_now_us() + PAUSE_US);
    } else if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &who, &size) < 0 ||
               (who.uid != 0 && who.uid != geteuid())) {
        turn_away(fd, "tlshd answers only root and the user that it runs as");
    } else if (control->clients->len >= MAX_CALLERS) {
        turn_away(fd, "tlshd is busy with " G_STRINGIFY(MAX_CALLERS) " other requests; try again");
    } else {
        add_caller(control, fd_steal(&fd), &who);
    }
    return 0;
}

static int on_pause_over(sd_event_source *source, uint64_t now_us, void *control)
{
    sd_event_source_set_enabled(((Control *)control)->io, SD_EVENT_ON);
    return 0;
}

static bool open_socket(Control *control, GError **error)
{
    const char *path = control->address.sun_path;

    if (!control_address(&control->address, error))
        return false;
    control->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    /* bind() gives the file the socket's own mode. */
    if (control->fd < 0 || fchmod(control->fd, 0600) < 0 || (unlink(path) < 0 && errno != ENOENT) ||
        bind(control->fd, (struct sockaddr *)&control->address, sizeof(control->address)) < 0 ||
        listen(control->fd, MAX_CALLERS) < 0)
        return fail_errno(error, errno, path);
    return true;
}

Control *control_new(sd_event *loop, ControlHandler handler, void *owner, GError **error)
{
    Control *control = g_new0(Control, 1);

    control->loop = loop;
    control->handler = handler;
    control->owner = owner;
    control->fd = -1;
    control->clients = g_ptr_array_new_with_free_func(control_client_free);
    if (open_socket(control, error) &&
        loop_check(
            sd_event_add_io(loop, &control->io, control->fd, EPOLLIN, on_connection, control),
            error) &&
        loop_add_timer(loop, &control->pause, UINT64_MAX, on_pause_over, control, error))
        return control;
    control_free(control);
    return NULL;
}

void control_free(Control *control)
{
    if (!control)
        return;
    g_ptr_array_unref(control->clients);
    loop_remove(&control->io);
    loop_remove(&control->pause);
    if (control->fd >= 0)
        unlink(control->address.sun_path);
    fd_clear(&control->fd);
    g_free(control);
}
