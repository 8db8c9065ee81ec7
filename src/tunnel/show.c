// SPDX-License-Identifier: GPL-2.0-or-later
#include "tunnel/show.h"

#include "ctl/output.h"
#include "kdtls/uapi/kdtls.h"
#include "tunnel/explain.h"

#include <errno.h>
#include <inttypes.h>
#include <net/if.h>
#include <time.h>
#include <unistd.h>

static const char *const drop_names[__KDTLS_DROP_COUNT] = {
    [KDTLS_DROP_TX_MALFORMED] = "tx_malformed",
    [KDTLS_DROP_TX_NO_PEER] = "tx_no_peer",
    [KDTLS_DROP_TX_NO_SESSION] = "tx_no_session",
    [KDTLS_DROP_TX_NO_ROUTE] = "tx_no_route",
    [KDTLS_DROP_TX_LOOP] = "tx_loop",
    [KDTLS_DROP_TX_TOO_BIG] = "tx_too_big",
    [KDTLS_DROP_TX_NO_MEMORY] = "tx_no_memory",
    [KDTLS_DROP_RX_MALFORMED] = "rx_malformed",
    [KDTLS_DROP_RX_WRONG_SOURCE] = "rx_wrong_source",
    [KDTLS_DROP_RX_ECN] = "rx_ecn",
    [KDTLS_DROP_RX_UNKNOWN_TYPE] = "rx_unknown_type",
    [KDTLS_DROP_RX_NO_MEMORY] = "rx_no_memory",
};

static const char *kind_name(const PeerState *peer)
{
    if (peer->kind == KDTLS_PEER_ACCEPT)
        return "accept";
    return peer->kind == KDTLS_PEER_CONNECT ? "connect" : "socket";
}

/* This and the next are NULL while there is no session. */
static const char *protocol_name(const PeerState *peer)
{
    if (!peer->version)
        return NULL;
    return peer->version == KDTLS_1_3 ? "DTLS1.3" : "DTLS1.2";
}

static const char *cipher_name(const PeerState *peer)
{
    switch (peer->cipher) {
    case KDTLS_AES_128_GCM:
        return "AES-128-GCM";
    case KDTLS_AES_256_GCM:
        return "AES-256-GCM";
    case KDTLS_CHACHA20_POLY1305:
        return "CHACHA20-POLY1305";
    case KDTLS_AES_128_CCM:
        return "AES-128-CCM";
    default:
        return NULL;
    }
}

static char **prefix_texts(const PeerState *peer)
{
    char **texts = g_new0(char *, peer->prefixes->len + 1);

    for (unsigned i = 0; i < peer->prefixes->len; i++)
        texts[i] = prefix_text(&g_array_index(peer->prefixes, struct kdtls_prefix, i));
    return texts;
}

static void print_peer(const PeerState *peer)
{
    g_auto(GStrv) prefixes = prefix_texts(peer);
    g_autofree char *allowed = g_strjoinv(", ", prefixes);
    g_autofree char *age = output_duration(MAX(0, time(NULL) - (int64_t)peer->handshake_time));
    g_autofree char *received = output_size((int64_t)peer->rx_bytes);
    g_autofree char *sent = output_size((int64_t)peer->tx_bytes);
    g_autofree char *failure = explain_peer(peer);

    output_line("%s", "");
    output_field("Peer", "%s (%s)", peer->name, kind_name(peer));
    if (peer->endpoint.port)
        output_field("  Endpoint", "%s", address_text(&peer->endpoint).text);
    output_field("  Allowed", "%s", allowed);
    if (peer->version)
        output_field("  Session", "%s, %s", protocol_name(peer), cipher_name(peer));
    else
        output_field("  Session", "none; %s",
                     peer->kind == KDTLS_PEER_CONNECT ? "we keep calling" : "we wait for the peer");
    if (peer->sessions)
        output_field("  Handshake", "%s ago", age);
    output_field("  Transfer", "%s received, %s sent", received, sent);
    if (failure)
        output_field("  Failure", "%s", failure);
}

static void print_tunnel(const char *name, const TunnelState *state)
{
    g_autofree char *failure = explain_listener(state);
    const char *label = "  Dropped";

    output_field("Tunnel", "%s", name);
    if (state->port)
        output_field("  Listening", "UDP port %u", state->port);
    if (failure)
        output_field("  Failure", "%s", failure);
    if (*state->refused)
        output_field("  Refused", "%s tried to connect, and is not a configured peer",
                     state->refused);
    for (size_t i = 0; i < G_N_ELEMENTS(drop_names); i++) {
        if (!state->drops[i])
            continue;
        output_field(label, "%" PRIu64 " %s", state->drops[i], drop_names[i]);
        label = "";
    }
    for (unsigned i = 0; i < state->peers->len; i++)
        print_peer(state->peers->pdata[i]);
}

static void add_peer(JsonBuilder *json, const PeerState *peer)
{
    g_auto(GStrv) prefixes = prefix_texts(peer);
    g_autofree char *failure = explain_peer(peer);
    AddressText endpoint = address_text(&peer->endpoint);

    json_builder_begin_object(json);
    output_json_text(json, "name", peer->name);
    output_json_text(json, "kind", kind_name(peer));
    output_json_text(json, "endpoint", peer->endpoint.port ? endpoint.text : NULL);
    json_builder_begin_array(json_builder_set_member_name(json, "allow"));
    for (char **prefix = prefixes; *prefix; prefix++)
        output_json_text(json, NULL, *prefix);
    json_builder_end_array(json);
    output_json_text(json, "protocol", protocol_name(peer));
    output_json_text(json, "cipher", cipher_name(peer));
    output_json_number(json, "last_handshake", (int64_t)peer->handshake_time);
    output_json_number(json, "sessions", peer->sessions);
    output_json_number(json, "failures", peer->failures);
    output_json_number(json, "rx_bytes", (int64_t)peer->rx_bytes);
    output_json_number(json, "tx_bytes", (int64_t)peer->tx_bytes);
    output_json_text(json, "failure", failure);
    json_builder_end_object(json);
}

static void add_tunnel(JsonBuilder *json, const char *name, const TunnelState *state)
{
    g_autofree char *failure = explain_listener(state);

    json_builder_begin_object(json);
    output_json_text(json, "name", name);
    output_json_number(json, "listen", state->port);
    output_json_number(json, "mark", state->mark);
    output_json_number(json, "probe_seconds", state->probe_s);
    output_json_number(json, "renew_seconds", state->renew_s);
    output_json_number(json, "renew_packets", state->renew_packets);
    output_json_text(json, "failure", failure);
    output_json_text(json, "refused", *state->refused ? state->refused : NULL);
    json_builder_begin_object(json_builder_set_member_name(json, "drops"));
    for (size_t i = 0; i < G_N_ELEMENTS(drop_names); i++)
        output_json_number(json, drop_names[i], (int64_t)state->drops[i]);
    json_builder_end_object(json);
    json_builder_begin_array(json_builder_set_member_name(json, "peers"));
    for (unsigned i = 0; i < state->peers->len; i++)
        add_peer(json, state->peers->pdata[i]);
    json_builder_end_array(json);
    json_builder_end_object(json);
}

/* Adds the tunnel to @json or, if that is NULL, prints it. */
static bool show(Device *device, const char *name, JsonBuilder *json, GError **error)
{
    g_autoptr(TunnelState) state = device_read(device, error);

    if (!state)
        return false;
    if (json)
        add_tunnel(json, name, state);
    else
        print_tunnel(name, state);
    return true;
}

static bool show_all(JsonBuilder *json, GError **error)
{
    struct if_nameindex *devices;
    bool ok = true, is_first = true;

    /* Every device would refuse, and that would look like having no tunnels. */
    if (geteuid() != 0)
        return config_error(error, "this needs root");
    devices = if_nameindex();
    if (!devices)
        return fail_errno(error, errno, "cannot list the network devices");
    for (const struct if_nameindex *each = devices; ok && each->if_name; each++) {
        g_autoptr(Device) device = device_open(each->if_name, NULL);

        if (!device)
            continue;
        if (!json && !is_first)
            output_line("%s", "");
        is_first = false;
        ok = show(device, each->if_name, json, error);
    }
    if_freenameindex(devices);
    return ok;
}

bool show_tunnels(const char *name, bool as_json, GError **error)
{
    g_autoptr(JsonBuilder) json = as_json ? json_builder_new() : NULL;
    g_autoptr(Device) device = name ? device_open(name, error) : NULL;

    if (name && !device)
        return false;
    if (json)
        json_builder_begin_array(
            json_builder_set_member_name(json_builder_begin_object(json), "tunnels"));
    if (name ? !show(device, name, json, error) : !show_all(json, error))
        return false;
    if (json)
        output_json(json_builder_end_object(json_builder_end_array(json)));
    return true;
}
