// SPDX-License-Identifier: GPL-2.0-or-later
#include "tunnel/up.h"

#include "ctl/daemon.h"
#include "tunnel/explain.h"

#include <errno.h>
#include <gio/gio.h>
#include <net/if.h>
#include <netdb.h>

/* A handshake has 10 seconds, and the first probes have 20 by default. */
#define MAX_WAIT_US (40 * (int64_t)G_USEC_PER_SEC)
#define POLL_US (G_USEC_PER_SEC / 10)

/* Runs @argv with @input, which may be NULL. If it fails, its output is the error. */
static bool run(const char *const *argv, const char *input, GError **error)
{
    GSubprocessFlags pipes = G_SUBPROCESS_FLAGS_STDIN_PIPE | G_SUBPROCESS_FLAGS_STDOUT_PIPE |
                             G_SUBPROCESS_FLAGS_STDERR_MERGE;
    g_autoptr(GSubprocess) child = g_subprocess_newv(argv, pipes, error);
    g_autofree char *output = NULL;

    if (!child ||
        !g_subprocess_communicate_utf8(child, input ? input : "", NULL, &output, NULL, error))
        return false;
    if (!g_subprocess_get_successful(child))
        return config_error(error, "%s", g_strstrip(g_strdelimit(output, "\n", ' ')));
    return true;
}

#define RUN(input, error, ...) run((const char *const[]){ __VA_ARGS__, NULL }, input, error)

static bool create_device(const char *name, GError **error)
{
    /* The module has no alias, so that a user namespace cannot make the kernel load it. */
    if (!g_file_test("/sys/module/kdtls", G_FILE_TEST_EXISTS) &&
        !RUN(NULL, error, "modprobe", "kdtls")) {
        g_prefix_error(error, "cannot load the kdtls module, which the package kdtls-dkms has: ");
        return false;
    }
    if (!RUN(NULL, error, "ip", "link", "add", "name", name, "type", KDTLS_TUNNEL_KIND)) {
        g_prefix_error(error, "cannot make %s; that needs root, and kdtls 2.3 or later: ", name);
        return false;
    }
    return true;
}

static bool resolve(const PeerSettings *peer, struct sockaddr_storage *endpoint, GError **error)
{
    const struct addrinfo hints = { .ai_socktype = SOCK_DGRAM };
    g_autofree char *port = g_strdup_printf("%u", peer->port);
    struct addrinfo *found;
    int result = getaddrinfo(peer->host, port, &hints, &found);

    if (result != 0)
        return config_error(error, "cannot find the address of %s: %s", peer->host,
                            gai_strerror(result));
    memcpy(endpoint, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    return true;
}

/* The tunnel's own datagrams must not be routed into it. */
static bool check_not_routed(const TunnelSettings *settings, const char *host,
                             const struct sockaddr_storage *endpoint, GError **error)
{
    Address address;
    bool is_ipv4 = address_from_sockaddr(&address, endpoint) && address_is_ipv4(&address);

    for (unsigned i = 0; settings->adds_routes && i < settings->peers->len; i++) {
        const GArray *prefixes = ((PeerSettings *)settings->peers->pdata[i])->prefixes;

        for (unsigned j = 0; j < prefixes->len; j++) {
            const struct kdtls_prefix *prefix = &g_array_index(prefixes, struct kdtls_prefix, j);
            g_autofree char *text = NULL;

            if (is_ipv4 != (prefix->version == 4) ||
                !prefix_contains(prefix, address.ip.s6_addr + (is_ipv4 ? 12 : 0)))
                continue;
            text = prefix_text(prefix);
            return config_error(
                error,
                "a route for %s would lead to %s through the tunnel itself; allow less, or set routes to no",
                text, host);
        }
    }
    return true;
}

/*
 * Fills in an endpoint for each peer that we call. A name that is not found sets only
 * @lookup_error, since the routes must still be made: without them, traffic would leave
 * unencrypted.
 */
static bool find_endpoints(const TunnelSettings *settings, struct sockaddr_storage *endpoints,
                           GError **lookup_error, GError **error)
{
    for (unsigned i = 0; i < settings->peers->len; i++) {
        const PeerSettings *peer = settings->peers->pdata[i];

        if (peer->host && resolve(peer, &endpoints[i], *lookup_error ? NULL : lookup_error) &&
            !check_not_routed(settings, peer->host, &endpoints[i], error))
            return false;
    }
    return true;
}

static bool is_wanted(const TunnelSettings *settings, const PeerState *present)
{
    for (unsigned i = 0; i < settings->peers->len; i++) {
        const PeerSettings *peer = settings->peers->pdata[i];

        if (g_str_equal(peer->name, present->name))
            return present->kind == (peer->host ? KDTLS_PEER_CONNECT : KDTLS_PEER_ACCEPT);
    }
    return present->kind == KDTLS_PEER_SOCKET;
}

static bool set_peers(Device *device, const TunnelState *before, const TunnelSettings *settings,
                      const struct sockaddr_storage *endpoints, GError **error)
{
    for (unsigned i = 0; i < before->peers->len; i++) {
        const PeerState *peer = before->peers->pdata[i];

        if (!is_wanted(settings, peer) && !device_remove_peer(device, peer->name, error))
            return false;
    }
    for (unsigned i = 0; i < settings->peers->len; i++) {
        const PeerSettings *peer = settings->peers->pdata[i];

        if (peer->host && !endpoints[i].ss_family)
            continue;
        if (!device_set_peer(device, peer, peer->host ? &endpoints[i] : NULL, error))
            return false;
    }
    return true;
}

static void add_commands(GString *commands, const char *object, const GArray *prefixes,
                         const char *name)
{
    for (unsigned i = 0; i < prefixes->len; i++) {
        g_autofree char *text = prefix_text(&g_array_index(prefixes, struct kdtls_prefix, i));

        g_string_append_printf(commands, "%s replace %s dev %s\n", object, text, name);
    }
}

/* Nothing is removed, so an address that is no longer allowed still leads into the tunnel. */
static bool start_device(const char *name, const TunnelSettings *settings, GError **error)
{
    g_autoptr(GString) commands = g_string_new("");

    if (settings->mtu)
        g_string_append_printf(commands, "link set dev %s mtu %u\n", name, settings->mtu);
    g_string_append_printf(commands, "link set dev %s up\n", name);
    add_commands(commands, "address", settings->addresses, name);
    for (unsigned i = 0; settings->adds_routes && i < settings->peers->len; i++)
        add_commands(commands, "route", ((PeerSettings *)settings->peers->pdata[i])->prefixes,
                     name);
    if (RUN(commands->str, error, "ip", "-batch", "-"))
        return true;
    g_prefix_error(error, "cannot set up the addresses and routes of %s: ", name);
    return false;
}

static uint32_t failures_of(const TunnelState *state, const char *name)
{
    for (unsigned i = 0; i < state->peers->len; i++) {
        const PeerState *peer = state->peers->pdata[i];

        if (g_str_equal(peer->name, name))
            return peer->failures;
    }
    return 0;
}

/* Sets @all_up if each peer that we call has a session. Fails if one has failed since @before. */
static bool check_calls(const TunnelState *now, const TunnelState *before, bool *all_up,
                        GError **error)
{
    *all_up = true;
    for (unsigned i = 0; i < now->peers->len; i++) {
        const PeerState *peer = now->peers->pdata[i];
        g_autofree char *reason = NULL;

        if (peer->kind != KDTLS_PEER_CONNECT || peer->version)
            continue;
        *all_up = false;
        if (!peer->error || peer->error == EAGAIN ||
            peer->failures == failures_of(before, peer->name))
            continue;
        reason = explain_peer(peer);
        return config_error(error, "no session with %s yet, and the tunnel keeps trying: %s",
                            peer->name, reason);
    }
    return true;
}

/* Earlier failures are ignored, since their cause may have been fixed by now. */
static bool wait_for_sessions(Device *device, GError **error)
{
    int64_t deadline_us = g_get_monotonic_time() + MAX_WAIT_US;
    g_autoptr(TunnelState) before = device_read(device, error);

    if (!before)
        return false;
    while (g_get_monotonic_time() < deadline_us) {
        g_autoptr(TunnelState) now = device_read(device, error);
        bool all_up;

        if (!now || !check_calls(now, before, &all_up, error))
            return false;
        if (all_up)
            return true;
        g_usleep(POLL_US);
    }
    return config_error(error, "the other end does not answer yet, and the tunnel keeps trying");
}

/* A listener would otherwise learn this only when the first peer calls. */
static bool check_daemon(GError **error)
{
    g_autoptr(GVariant) status = daemon_ask(CONTROL_STATUS, NULL, error);

    if (!status)
        g_prefix_error(error, "the tunnel listens, but no peer gets in without tlshd: ");
    return status;
}

bool tunnel_up(const char *name, const TunnelSettings *settings, bool waits, GError **error)
{
    g_autofree struct sockaddr_storage *endpoints =
        g_new0(struct sockaddr_storage, settings->peers->len);
    g_autoptr(GError) lookup_error = NULL;
    g_autoptr(TunnelState) before = NULL;
    g_autoptr(Device) device = NULL;

    if (!find_endpoints(settings, endpoints, &lookup_error, error))
        return false;
    if (!if_nametoindex(name) && !create_device(name, error))
        return false;
    device = device_open(name, error);
    before = device ? device_read(device, error) : NULL;
    if (!before || !start_device(name, settings, error))
        return false;
    if (!device_configure(device, settings, error)) {
        g_prefix_error(error, "cannot listen on UDP port %u: ", settings->listen_port);
        return false;
    }
    if (!set_peers(device, before, settings, endpoints, error))
        return false;
    if (lookup_error) {
        g_propagate_error(error, g_steal_pointer(&lookup_error));
        return false;
    }
    if (!waits)
        return true;
    return wait_for_sessions(device, error) && (!settings->listen_port || check_daemon(error));
}

bool tunnel_down(const char *name, GError **error)
{
    g_autoptr(Device) device = device_open(name, error);

    return device && RUN(NULL, error, "ip", "link", "delete", "dev", name);
}
