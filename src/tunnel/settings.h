// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * These settings say what a tunnel should be. Its file and the command line have the same keys, in
 * the same order.
 */
#pragma once

#include "base/cause.h"
#include "kdtls/uapi/kdtls_tunnel.h"

#include <stdint.h>

#define DEFAULT_TUNNEL_PORT 4433

typedef struct {
    /* This is the subject of a peer that calls us, or the name of a server that we call. */
    char *name;
    char *host; /* This is NULL for a peer that calls us. */
    uint32_t port;
    GArray *prefixes; /* The elements are struct kdtls_prefix. */
} PeerSettings;

typedef struct {
    /* Each is a struct kdtls_prefix, which here keeps the bits of the host too. */
    GArray *addresses;
    uint32_t listen_port, mtu, mark, probe_s, renew_s, renew_packets;
    bool adds_routes;
    GPtrArray *peers; /* The elements are PeerSettings. */
} TunnelSettings;

TunnelSettings *settings_new(void);
void settings_free(TunnelSettings *settings);

/* "accept" and "connect" start a peer, and a peer's keys apply to the last one. */
MUST_CHECK bool settings_set(TunnelSettings *settings, const char *key, const char *value,
                             GError **error);
MUST_CHECK bool settings_read_file(TunnelSettings *settings, const char *path, GError **error);

/* Checks what no single key can show. Call it last. */
MUST_CHECK bool settings_finish(TunnelSettings *settings, GError **error);

/* Returns text such as "10.0.0.0/24". The caller frees it. */
char *prefix_text(const struct kdtls_prefix *prefix);

/* @address has 4 bytes if the prefix is IPv4, and 16 otherwise. */
bool prefix_contains(const struct kdtls_prefix *prefix, const void *address);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TunnelSettings, settings_free)
