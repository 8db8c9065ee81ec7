// SPDX-License-Identifier: GPL-2.0-or-later
#include "ipc/ask.h"

#include "base/fd.h"
#include "base/retry.h"
#include "ipc/descriptor.h"
#include "ipc/message.h"

#include <errno.h>
#include <sys/socket.h>

/* The daemon answers these at once, and a tool must go on without one that hangs. */
#define SHORT_PATIENCE_S 5

static bool explain(int errnum, const char *path, int patience_s, GError **error)
{
    if (errnum == ENOENT || errnum == ECONNREFUSED)
        return fail(error, CAUSE_PEER_CLOSED, "tlshd is not running: nothing listens on %s", path);
    if (errnum == EACCES)
        return fail(error, CAUSE_PEER_REFUSED,
                    "Permission denied for %s; run tlshdctl as root or as tlshd's own user", path);
    if (errnum == EAGAIN)
        return fail(error, CAUSE_TIMEOUT, "tlshd did not answer on %s in %d seconds", path,
                    patience_s);
    if (errnum == ECONNRESET)
        return fail(error, CAUSE_PEER_CLOSED, "tlshd hung up on %s before it had answered", path);
    return fail_errno(error, errnum, path);
}

static bool dial(int fd, const struct sockaddr_un *address, int patience_s)
{
    const struct timeval patience = { .tv_sec = patience_s };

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

/* Returns NULL, with errno set, on failure. */
static GVariant *exchange(int fd, GBytes *request, int attached)
{
    struct iovec whole = { (void *)g_bytes_get_data(request, NULL), g_bytes_get_size(request) };
    g_autofree void *reply = NULL;
    g_autoptr(GBytes) bytes = NULL;
    ControlSize size;

    /* A daemon that turns us away does not read this, and has left its reason for us to read. */
    descriptor_send(fd, &whole, 1, attached, 0);
    if (!read_exactly(fd, &size, sizeof(size)))
        return NULL;
    reply = g_malloc(size);
    if (!read_exactly(fd, reply, size))
        return NULL;
    bytes = g_bytes_new_take(g_steal_pointer(&reply), size);
    return g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE_VARDICT, bytes, false));
}

static bool converse(GBytes *request, int attached, int patience_s, GVariant **reply, uid_t *uid,
                     GError **error)
{
    AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    socklen_t size = sizeof(struct ucred);
    struct sockaddr_un address;
    struct ucred daemon;
    const char *refusal;

    if (!control_address(&address, error))
        return false;
    if (!dial(fd, &address, patience_s) ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &daemon, &size) < 0)
        return explain(errno, address.sun_path, patience_s, error);
    *uid = daemon.uid;
    *reply = exchange(fd, request, attached);
    if (!*reply)
        return explain(errno, address.sun_path, patience_s, error);
    if (!g_variant_is_normal_form(*reply))
        return fail(error, CAUSE_PROTOCOL_ERROR, "The reply on %s is malformed", address.sun_path);
    if (g_variant_lookup(*reply, "error", "&s", &refusal))
        return fail(error, CAUSE_PEER_REFUSED, "%s", refusal);
    return true;
}

GVariant *ask_daemon(GVariant *request, int attached, int patience_s, uid_t *uid, GError **error)
{
    g_autoptr(GBytes) frame = control_frame(request);
    g_autoptr(GVariant) reply = NULL;

    if (converse(frame, attached, patience_s, &reply, uid, error))
        return g_steal_pointer(&reply);
    return NULL;
}

static bool is_trusted(uid_t uid)
{
    return uid == 0 || uid == geteuid();
}

char *ask_config_path(char **note)
{
    g_autoptr(GError) error = NULL;
    uid_t uid = NOBODY;
    g_autoptr(GVariant) reply =
        ask_daemon(control_request(CONTROL_CONFIG_PATH, NULL), -1, SHORT_PATIENCE_S, &uid, &error);
    const char *path;

    if (!reply && cause_of(error) != CAUSE_PEER_CLOSED)
        *note = g_strconcat("the running tlshd may read another file: ", error->message, NULL);
    if (!reply || !g_variant_lookup(reply, "path", "^&ay", &path))
        return NULL;
    if (!is_trusted(uid)) {
        *note = g_strdup_printf(
            "the running tlshd, which is not root's, says that it reads %s; name that with -c to use it",
            path);
        return NULL;
    }
    *note = g_strdup_printf("read %s, as the running tlshd does", path);
    return g_strdup(path);
}

char **ask_environment(void)
{
    uid_t uid = NOBODY;
    g_autoptr(GVariant) reply =
        ask_daemon(control_request(CONTROL_ENVIRONMENT, NULL), -1, SHORT_PATIENCE_S, &uid, NULL);
    char **environment = NULL;

    if (reply && is_trusted(uid))
        g_variant_lookup(reply, "environment", "^aay", &environment);
    return environment;
}

void answer_config_path(GVariantBuilder *reply, const char *config_path)
{
    g_autofree char *absolute = config_path ? g_canonicalize_filename(config_path, NULL) : NULL;

    if (absolute)
        g_variant_builder_add(reply, "{sv}", "path", g_variant_new_bytestring(absolute));
}

void answer_environment(GVariantBuilder *reply)
{
    g_variant_builder_add(reply, "{sv}", "environment",
                          g_variant_new_bytestring_array((const char *const *)environ, -1));
}
