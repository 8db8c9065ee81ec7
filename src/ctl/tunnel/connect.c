// SPDX-License-Identifier: GPL-2.0-or-later
/* tlshdctl connect joins standard input and output to a TLS or DTLS server. */
#include "base/fd.h"
#include "ctl/tunnel/tunnel.h"

#include <errno.h>

static TunnelOptions tunnel = TUNNEL_DEFAULTS;
static gboolean anonymous;
static int psk;
static char *name;

static const GOptionEntry options[] = {
    TUNNEL_OPTIONS(tunnel),
    { "anonymous", 0, 0, G_OPTION_ARG_NONE, &anonymous, "Show no certificate", NULL },
    { "psk", 0, 0, G_OPTION_ARG_INT, &psk, "Use this key as a PSK, not certificates", "SERIAL" },
    { "name", 0, 0, G_OPTION_ARG_STRING, (void *)&name, "Expect NAME of the server, not HOST",
      "NAME" },
    { 0 },
};

static int connect_to_any(const AddressList *list, const char *host, GError **error)
{
    int errnum = 0;

    for (; list; list = list->ai_next) {
        AUTO_FD int fd = socket(list->ai_family, list->ai_socktype | SOCK_CLOEXEC, 0);

        if (fd >= 0 && connect(fd, list->ai_addr, list->ai_addrlen) == 0)
            return fd_steal(&fd);
        errnum = errno;
    }
    g_set_error(error, CAUSE_ERROR, CAUSE_PEER_CLOSED, "Cannot connect to %s: %s", host,
                g_strerror(errnum));
    return -1;
}

static int run(const Invocation *invocation, GError **error)
{
    const char *host = invocation->arguments[0], *port = invocation->arguments[1];
    struct kdtls_upcall upcall = { .role = KDTLS_ROLE_CLIENT, .mode = KDTLS_MODE_X509, .psk = psk };
    g_autoptr(AddressList) addresses = NULL;
    AUTO_FD int fd = -1;

    if (!tunnel_check_usage(&tunnel, port, error))
        return EXIT_USAGE;
    if (psk && anonymous)
        return fail_usage(error, "Give --psk or --anonymous, not both");
    if (g_strlcpy(upcall.peer_name, name ? name : host, sizeof(upcall.peer_name)) >=
        sizeof(upcall.peer_name))
        return fail_usage(error, "The name is over %zu bytes", sizeof(upcall.peer_name) - 1);
    if (psk || anonymous)
        upcall.mode = psk ? KDTLS_MODE_PSK : KDTLS_MODE_ANON;

    addresses = tunnel_check_module(error) ? tunnel_resolve(&tunnel, host, port, error) : NULL;
    fd = addresses ? connect_to_any(addresses, host, error) : -1;
    return fd >= 0 ? tunnel_run(&tunnel, fd, &upcall, error) : EXIT_FAILURE;
}

const Command command_connect = {
    .name = "connect",
    .synopsis = "HOST PORT",
    .summary = "Copy standard input and output to a TLS or DTLS server",
    .min_arguments = 2,
    .max_arguments = 2,
    .options = options,
    .run = run,
};
