// SPDX-License-Identifier: GPL-2.0-or-later
#include "tunnel/device.h"

#include <errno.h>
#include <net/if.h>
#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>

/* This is room for a peer with the longest name and the most prefixes. */
#define MESSAGE_SIZE 8192

struct Device {
    struct nl_sock *socket;
    char *name;
    unsigned index;
    int family;
    bool is_answered; /* The kernel has sent the end of its answer to the last request. */
    int errnum;
};

typedef struct nl_msg NetlinkMessage;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NetlinkMessage, nlmsg_free)

void device_free(Device *device)
{
    nl_socket_free(device->socket);
    g_free(device->name);
    g_free(device);
}

static NetlinkMessage *request_new(const Device *device, enum kdtls_tunnel_command command)
{
    NetlinkMessage *request = nlmsg_alloc_size(MESSAGE_SIZE);

    if (!request)
        g_error("out of memory");
    genlmsg_put(request, NL_AUTO_PORT, NL_AUTO_SEQ, device->family, 0,
                command == KDTLS_CMD_GET_PEERS ? NLM_F_DUMP : 0, command, KDTLS_TUNNEL_VERSION);
    nla_put_u32(request, KDTLS_A_IFINDEX, device->index);
    return request;
}

/* libnl would map the errno to a coarser code of its own. */
static int on_error(struct sockaddr_nl *from, struct nlmsgerr *message, void *data)
{
    ((Device *)data)->errnum = -message->error;
    return NL_STOP;
}

static int on_end(struct nl_msg *message, void *data)
{
    ((Device *)data)->is_answered = true;
    return NL_STOP;
}

/* Sends @request, and gives each reply to @on_reply, which may be NULL. */
static bool ask(Device *device, NetlinkMessage *request, nl_recvmsg_msg_cb_t on_reply, void *data,
                GError **error)
{
    int result;

    device->is_answered = false;
    device->errnum = 0;
    nl_socket_modify_cb(device->socket, NL_CB_VALID, on_reply ? NL_CB_CUSTOM : NL_CB_DEFAULT,
                        on_reply, data);
    result = nl_send_auto(device->socket, request);
    while (result >= 0 && !device->is_answered)
        result = nl_recvmsgs_default(device->socket);
    if (result >= 0)
        return true;
    if (device->errnum == ENODEV)
        return config_error(error, "%s is not a kdtls tunnel", device->name);
    if (device->errnum == EPERM)
        return config_error(error, "%s: this needs root", device->name);
    return config_error(error, "%s: %s", device->name,
                        device->errnum ? g_strerror(device->errnum) : nl_geterror(result));
}

Device *device_open(const char *name, GError **error)
{
    g_autoptr(Device) device = g_new0(Device, 1);
    g_autoptr(NetlinkMessage) request = NULL;

    device->name = g_strdup(name);
    device->index = if_nametoindex(name);
    if (!device->index)
        return config_error_null(error, "there is no device %s", name);
    device->socket = nl_socket_alloc();
    if (!device->socket || genl_connect(device->socket) < 0)
        return config_error_null(error, "cannot open a netlink socket");
    device->family = genl_ctrl_resolve(device->socket, KDTLS_TUNNEL_FAMILY);
    if (device->family < 0)
        return config_error_null(error, "%s is not a kdtls tunnel", name);
    nl_socket_modify_err_cb(device->socket, NL_CB_CUSTOM, on_error, device);
    nl_socket_modify_cb(device->socket, NL_CB_ACK, NL_CB_CUSTOM, on_end, device);
    nl_socket_modify_cb(device->socket, NL_CB_FINISH, NL_CB_CUSTOM, on_end, device);
    request = request_new(device, KDTLS_CMD_GET_DEVICE);
    return ask(device, request, NULL, NULL, error) ? g_steal_pointer(&device) : NULL;
}

bool device_configure(Device *device, const TunnelSettings *settings, GError **error)
{
    g_autoptr(NetlinkMessage) request = request_new(device, KDTLS_CMD_SET_DEVICE);

    nla_put_u32(request, KDTLS_A_PORT, settings->listen_port);
    nla_put_u32(request, KDTLS_A_MARK, settings->mark);
    nla_put_u32(request, KDTLS_A_PROBE_S, settings->probe_s);
    nla_put_u32(request, KDTLS_A_RENEW_S, settings->renew_s);
    nla_put_u32(request, KDTLS_A_RENEW_PACKETS, settings->renew_packets);
    return ask(device, request, NULL, NULL, error);
}

bool device_set_peer(Device *device, const PeerSettings *peer,
                     const struct sockaddr_storage *endpoint, GError **error)
{
    g_autoptr(NetlinkMessage) request = request_new(device, KDTLS_CMD_SET_PEER);

    nla_put(request, KDTLS_A_PREFIXES, (int)(peer->prefixes->len * sizeof(struct kdtls_prefix)),
            peer->prefixes->data);
    if (endpoint)
        nla_put(request, KDTLS_A_ENDPOINT,
                endpoint->ss_family == AF_INET ? sizeof(struct sockaddr_in)
                                               : sizeof(struct sockaddr_in6),
                endpoint);
    nla_put_string(request, KDTLS_A_NAME, peer->name);
    if (ask(device, request, NULL, NULL, error))
        return true;
    g_prefix_error(error, "cannot set the peer %.60s: ", peer->name);
    return false;
}

bool device_remove_peer(Device *device, const char *name, GError **error)
{
    g_autoptr(NetlinkMessage) request = request_new(device, KDTLS_CMD_DEL_PEER);

    nla_put_string(request, KDTLS_A_NAME, name);
    return ask(device, request, NULL, NULL, error);
}

static uint32_t get_u32(const struct nlattr *attribute)
{
    return attribute ? nla_get_u32(attribute) : 0;
}

static int read_tunnel(struct nl_msg *reply, void *data)
{
    struct nlattr *got[__KDTLS_A_COUNT];
    TunnelState *state = data;

    if (genlmsg_parse(nlmsg_hdr(reply), 0, got, __KDTLS_A_COUNT - 1, NULL) < 0)
        return NL_SKIP;
    state->port = get_u32(got[KDTLS_A_PORT]);
    state->mark = get_u32(got[KDTLS_A_MARK]);
    state->probe_s = get_u32(got[KDTLS_A_PROBE_S]);
    state->renew_s = get_u32(got[KDTLS_A_RENEW_S]);
    state->renew_packets = get_u32(got[KDTLS_A_RENEW_PACKETS]);
    state->error = get_u32(got[KDTLS_A_ERROR]);
    state->refused = g_strdup(nla_get_string(got[KDTLS_A_REFUSED]));
    nla_memcpy(state->drops, got[KDTLS_A_DROPS], sizeof(state->drops));
    return NL_OK;
}

static int read_peer(struct nl_msg *reply, void *data)
{
    struct sockaddr_storage endpoint = { 0 };
    struct nlattr *got[__KDTLS_A_COUNT];
    PeerState *peer;

    if (genlmsg_parse(nlmsg_hdr(reply), 0, got, __KDTLS_A_COUNT - 1, NULL) < 0)
        return NL_SKIP;
    peer = g_new0(PeerState, 1);
    peer->name = g_strdup(nla_get_string(got[KDTLS_A_NAME]));
    peer->kind = get_u32(got[KDTLS_A_KIND]);
    nla_memcpy(&endpoint, got[KDTLS_A_ENDPOINT], sizeof(endpoint));
    address_from_sockaddr(&peer->endpoint, &endpoint);
    peer->prefixes = g_array_new(false, false, sizeof(struct kdtls_prefix));
    g_array_append_vals(peer->prefixes, nla_data(got[KDTLS_A_PREFIXES]),
                        (unsigned)nla_len(got[KDTLS_A_PREFIXES]) / sizeof(struct kdtls_prefix));
    peer->version = get_u32(got[KDTLS_A_VERSION]);
    peer->cipher = get_u32(got[KDTLS_A_CIPHER]);
    peer->sessions = get_u32(got[KDTLS_A_SESSIONS]);
    peer->failures = get_u32(got[KDTLS_A_FAILURES]);
    peer->error = get_u32(got[KDTLS_A_ERROR]);
    peer->handshake_time = nla_get_u64(got[KDTLS_A_HANDSHAKE_TIME]);
    peer->rx_bytes = nla_get_u64(got[KDTLS_A_RX_BYTES]);
    peer->tx_bytes = nla_get_u64(got[KDTLS_A_TX_BYTES]);
    g_ptr_array_add(data, peer);
    return NL_OK;
}

static void peer_state_free(void *data)
{
    PeerState *peer = data;

    g_free(peer->name);
    g_array_unref(peer->prefixes);
    g_free(peer);
}

void tunnel_state_free(TunnelState *state)
{
    g_free(state->refused);
    g_ptr_array_unref(state->peers);
    g_free(state);
}

TunnelState *device_read(Device *device, GError **error)
{
    g_autoptr(NetlinkMessage) get_device = request_new(device, KDTLS_CMD_GET_DEVICE);
    g_autoptr(NetlinkMessage) get_peers = request_new(device, KDTLS_CMD_GET_PEERS);
    g_autoptr(TunnelState) state = g_new0(TunnelState, 1);

    state->peers = g_ptr_array_new_with_free_func(peer_state_free);
    if (!ask(device, get_device, read_tunnel, state, error) ||
        !ask(device, get_peers, read_peer, state->peers, error))
        return NULL;
    return g_steal_pointer(&state);
}
