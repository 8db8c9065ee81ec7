// SPDX-License-Identifier: GPL-2.0-or-later
/* Talks to a tunnel device in the kernel, through the generic netlink family of kdtls_tunnel.h. */
#pragma once

#include "base/address.h"
#include "tunnel/settings.h"

#include <sys/socket.h>

/* kdtls_tunnel.h says what the fields of these two mean. */
typedef struct {
    char *name;
    enum kdtls_peer_kind kind;
    Address endpoint;         /* Its port is 0 if the peer has never been seen. */
    GArray *prefixes;         /* The elements are struct kdtls_prefix. */
    uint32_t version, cipher; /* These are 0 while there is no session. */
    uint32_t sessions, failures, error;
    uint64_t handshake_time, rx_bytes, tx_bytes;
} PeerState;

typedef struct {
    uint32_t port, mark, probe_s, renew_s, renew_packets, error;
    char *refused;
    uint64_t drops[__KDTLS_DROP_COUNT];
    GPtrArray *peers; /* The elements are PeerState. */
} TunnelState;

typedef struct Device Device;

/* Fails unless @name is a kdtls tunnel. */
MUST_CHECK Device *device_open(const char *name, GError **error);
void device_free(Device *device);

MUST_CHECK bool device_configure(Device *device, const TunnelSettings *settings, GError **error);

/* @endpoint is NULL for a peer that calls us. */
MUST_CHECK bool device_set_peer(Device *device, const PeerSettings *peer,
                                const struct sockaddr_storage *endpoint, GError **error);
MUST_CHECK bool device_remove_peer(Device *device, const char *name, GError **error);

MUST_CHECK TunnelState *device_read(Device *device, GError **error);
void tunnel_state_free(TunnelState *state);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Device, device_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TunnelState, tunnel_state_free)
