// SPDX-License-Identifier: GPL-2.0-or-later
/* Connects to tlshd-fetch, keeps it told of the snapshot, and hears which downloads fail. */
#include "supervisor/fetching/service.h"

#include "ipc/channel.h"
#include "ipc/fetch_socket.h"

#include <errno.h>

struct FetchService {
    sd_event *loop;
    const Loader *loader;
    const FetchServiceHandlers *handlers;
    void *owner;

    Channel *channel;
    char *path;          /* The channel leads to this socket. */
    bool is_broken;      /* The channel cannot be freed from its own handler. */
    uint64_t generation; /* This is of the snapshot that the service has. */
    char *trouble; /* This says why it cannot be reached. It is NULL once it has greeted us. */
    char **crl_failures;
};

static void set_trouble(FetchService *service, const char *text)
{
    g_free(service->trouble);
    service->trouble = g_strdup(text);
}

static bool on_message(void *owner, const Message *message)
{
    FetchService *service = owner;
    g_autofree char *lines = NULL;

    if (message->type == MESSAGE_ANSWER)
        return service->handlers->on_answer(service->owner, message);
    if (message->type == MESSAGE_READY) {
        set_trouble(service, NULL);
        service->handlers->on_connected(service->owner);
        return true;
    }
    if (message->type != MESSAGE_CRL_FAILURES)
        return false;
    lines = g_strndup(message->tail, message->tail_size);
    g_strfreev(service->crl_failures);
    service->crl_failures = g_strsplit(g_strchomp(lines), "\n", -1);
    return true;
}

void fetch_service_drop(FetchService *service, const char *why)
{
    service->is_broken = true;
    set_trouble(service, why);
    g_clear_pointer(&service->crl_failures, g_strfreev);
    service->handlers->on_lost(service->owner, why);
}

static void on_broken(void *service, int errnum)
{
    fetch_service_drop(service, errnum == EBADMSG ? "tlshd-fetch has sent something malformed"
                                                  : "tlshd-fetch has hung up; its log says why");
}

static void connect_to(FetchService *service, const char *path)
{
    static const ChannelHandlers handlers = { on_message, on_broken };
    g_autoptr(GError) error = NULL;
    int fd = fetch_socket_connect(path, &error);

    if (fd >= 0)
        service->channel = channel_new(service->loop, fd, &handlers, service, &error);
    if (!service->channel) {
        set_trouble(service, error->message);
        return;
    }
    g_free(service->path);
    service->path = g_strdup(path);
    service->is_broken = false;
    service->generation = 0;
}

void fetch_service_refresh(FetchService *service)
{
    if (service->channel)
        channel_send(service->channel, &(Message){ .type = MESSAGE_KEEP_CRLS });
}

void fetch_service_update(FetchService *service)
{
    const Config *config = service->loader->snapshot->config;
    bool is_needed = config_needs_fetch(config), is_new;

    if (service->channel && !service->is_broken &&
        (!is_needed || !g_str_equal(service->path, config->fetch_socket)))
        fetch_service_drop(service, "the configuration has changed");
    if (service->is_broken)
        g_clear_pointer(&service->channel, channel_free);
    if (!is_needed)
        set_trouble(service, NULL);
    else if (!service->channel)
        connect_to(service, config->fetch_socket);
    if (!service->channel || service->generation == service->loader->generation)
        return;

    is_new = service->generation == 0;
    service->generation = service->loader->generation;
    channel_send(service->channel,
                 &(Message){ .type = MESSAGE_SNAPSHOT, .fd = service->loader->exported_fd });
    if (is_new)
        fetch_service_refresh(service);
}

bool fetch_service_send(FetchService *service, const Message *lookup, GError **error)
{
    /* A broken channel waits for the next update, which comes from outside its handlers. */
    if (service->channel && !service->is_broken)
        channel_send(service->channel, lookup);
    if (service->channel && !service->is_broken)
        return true;
    return fail(error, CAUSE_PEER_CLOSED, "%s",
                service->trouble ? service->trouble : "tlshd-fetch is not in use any more");
}

void fetch_service_add_problems(const FetchService *service, GPtrArray *problems)
{
    if (service->trouble)
        problems_add(problems, PROBLEM_FETCH_UNREACHABLE,
                     "The configuration needs CRL downloads, OCSP or DANE, but %s",
                     service->trouble);
    for (char **line = service->crl_failures; line && *line; line++)
        problems_add(problems, PROBLEM_CRL_DOWNLOAD_FAILED, "x509.crl_url %s", *line);
}

FetchService *fetch_service_new(sd_event *loop, const Loader *loader,
                                const FetchServiceHandlers *handlers, void *owner)
{
    FetchService *service = g_new(FetchService, 1);

    *service = (FetchService){ loop, loader, handlers, .owner = owner };
    return service;
}

void fetch_service_free(FetchService *service)
{
    channel_free(service->channel);
    g_free(service->path);
    g_free(service->trouble);
    g_strfreev(service->crl_failures);
    g_free(service);
}
