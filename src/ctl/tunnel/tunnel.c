// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/tunnel/tunnel.h"

#include "base/fd.h"
#include "ctl/tunnel/relay.h"

#include <errno.h>

#define MAX_TIMEOUT_S (KDTLS_MAX_TIMEOUT_MS / 1000)
#define SEE_LOG "; \"journalctl -u tlshd\" has the reason"

bool tunnel_check_usage(const TunnelOptions *options, const char *port, GError **error)
{
    if (options->timeout_s < 1 || options->timeout_s > MAX_TIMEOUT_S)
        g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
                    "--timeout takes 1 to %d seconds", MAX_TIMEOUT_S);
    else if (!g_ascii_string_to_unsigned(port, 10, 1, UINT16_MAX, NULL, NULL))
        g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
                    "The port \"%s\" is not a number from 1 to %d", port, UINT16_MAX);
    else
        return true;
    return false;
}

static const char *explain(int errnum)
{
    switch (errnum) {
    case ENOPROTOOPT:
        return "The kdtls module is not loaded, and TCP needs it too: run \"modprobe kdtls\"";
    case EPERM:
        return "Using this host's keys needs CAP_NET_ADMIN: run this as root";
    case ESRCH:
        return "No tlshd runs in this network namespace";
    case ENOKEY:
        return "No key that you may view has that serial number";
    case EAGAIN:
        return "Too many handshakes are waiting for tlshd";
    case EACCES:
        return "The handshake was refused" SEE_LOG;
    case ETIMEDOUT:
        return "The handshake timed out or was cut short" SEE_LOG;
    case EOPNOTSUPP:
        return "tlshd cannot do this handshake" SEE_LOG;
    default:
        return NULL;
    }
}

static bool ask(int fd, struct kdtls_upcall *upcall, int harmless, GError **error)
{
    socklen_t size = sizeof(*upcall);

    if (getsockopt(fd, SOL_KDTLS, KDTLS_UPCALL, upcall, &size) == 0 || errno == harmless)
        return true;
    if (explain(errno))
        return fail(error, CAUSE_UNSUPPORTED, "%s", explain(errno));
    return fail_errno(error, errno, "The handshake failed");
}

bool tunnel_check_module(GError **error)
{
    AUTO_FD int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct kdtls_upcall empty = { 0 };

    if (fd >= 0)
        return ask(fd, &empty, EINVAL, error);
    return fail_errno(error, errno, "Cannot make a socket");
}

AddressList *tunnel_resolve(const TunnelOptions *options, const char *host, const char *port,
                            GError **error)
{
    const struct addrinfo hints = { .ai_flags = AI_NUMERICSERV | AI_PASSIVE,
                                    .ai_socktype = options->udp ? SOCK_DGRAM : SOCK_STREAM };
    bool bracketed = host && host[0] == '[' && g_str_has_suffix(host, "]");
    g_autofree char *bare = bracketed ? g_strndup(host + 1, strlen(host) - 2) : g_strdup(host);
    AddressList *list;
    int result = getaddrinfo(bare, port, &hints, &list);

    if (result == 0)
        return list;
    g_set_error(error, CAUSE_ERROR, CAUSE_INTERNAL, "Cannot resolve %s: %s", host ? host : "*",
                gai_strerror(result));
    return NULL;
}

int tunnel_run(const TunnelOptions *options, int fd, struct kdtls_upcall *upcall, GError **error)
{
    upcall->timeout_ms = (unsigned)options->timeout_s * 1000;
    if (ask(fd, upcall, 0, error) && relay_run(fd, options->udp, error))
        return EXIT_SUCCESS;
    return EXIT_FAILURE;
}
