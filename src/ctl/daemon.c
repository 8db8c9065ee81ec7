// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/daemon.h"

#include "base/fd.h"

#include <errno.h>
#include <sys/socket.h>

/* The daemon says so itself when it runs out of time, unless it hangs. */
#define PATIENCE_S (CONTROL_TIMEOUT_S + 5)

static bool explain(int errnum, const char *path, GError **error)
{
    if (errnum == ENOENT || errnum == ECONNREFUSED)
        return fail(error, CAUSE_PEER_CLOSED, "tlshd is not running: nothing listens on %s", path);
    if (errnum == EACCES)
        return fail(error, CAUSE_PEER_REFUSED,
                    "Permission denied for %s; run tlshdctl as root or as tlshd's own user", path);
    if (errnum == EAGAIN)
        return fail(error, CAUSE_TIMEOUT, "tlshd did not answer on %s in %d seconds", path,
                    PATIENCE_S);
    if (errnum == ECONNRESET)
        return fail(error, CAUSE_PEER_CLOSED, "tlshd hung up on %s before it had answered", path);
    return fail_errno(error, errnum, path);
}

static bool dial(int fd, const struct sockaddr_un *address)
{
    const struct timeval patience = { .tv_sec = PATIENCE_S };

    return fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) == 0 &&
           setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) == 0 &&
           connect(fd, (const struct sockaddr *)address, sizeof(*address)) == 0;
}

static bool read_exactly(int fd, void *buffer, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = TEMP_FAILURE_RETRY(recv(fd, (char *)buffer + done, size - done, 0));

        if (count == 0)
            errno = ECONNRESET;
        if (count <= 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

/* NULL, with errno set, on failure. */
static GVariant *exchange(int fd, GBytes *request)
{
    g_autofree void *reply = NULL;
    g_autoptr(GBytes) bytes = NULL;
    ControlSize size;

    /* A daemon that turns us away does not read this, and has left its reason for us to read. */
    send(fd, g_bytes_get_data(request, NULL), g_bytes_get_size(request), MSG_NOSIGNAL);
    if (!read_exactly(fd, &size, sizeof(size)))
        return NULL;
    reply = g_malloc(size);
    if (!read_exactly(fd, reply, size))
        return NULL;
    bytes = g_bytes_new_take(g_steal_pointer(&reply), size);
    return g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE_VARDICT, bytes, false));
}

static bool converse(GBytes *request, GVariant **reply, GError **error)
{
    AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un address;

    if (!control_address(&address, error))
        return false;
    *reply = dial(fd, &address) ? exchange(fd, request) : NULL;
    if (!*reply)
        return explain(errno, address.sun_path, error);
    if (!g_variant_is_normal_form(*reply))
        return fail(error, CAUSE_PROTOCOL_ERROR, "The reply on %s is malformed", address.sun_path);
    return !reply_text(*reply, "error") ||
           fail(error, CAUSE_PEER_REFUSED, "%s", reply_text(*reply, "error"));
}

GVariant *daemon_ask(ControlVerb verb, const GArray *ids, GError **error)
{
    g_autoptr(GBytes) request = control_frame(control_request(verb, ids));
    g_autoptr(GVariant) reply = NULL;

    return converse(request, &reply, error) ? g_steal_pointer(&reply) : NULL;
}
