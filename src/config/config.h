// SPDX-License-Identifier: GPL-2.0-or-later
/* The configuration file, parsed. It names files but opens none; see creds/snapshot.h for those. */
#pragma once

#include "base/file.h"
#include "config/peers.h"
#include "config/profile.h"

/* This bounds the main file and the drop-in files together. */
#define CONFIG_MAX_BYTES (4 * MIB)

#define FETCH_DEFAULT_SOCKET "/run/tlshd-fetch/socket"

typedef enum {
    DANE_OFF,
    DANE_OPPORTUNISTIC,
    DANE_REQUIRE
} DaneMode;

typedef struct {
    char *path;           /* This is the main file. */
    GPtrArray *entries;   /* of IniEntry: what all of this was made from */
    GHashTable *settings; /* This is as in a Profile, for the keys outside any. */

    unsigned loglevel;
    unsigned tls_debug;
    unsigned netlink_debug;
    bool auto_reload; /* Saved settings apply with no reload. */
    char **keyrings;
    bool close_flagged; /* live connections that a new handshake would refuse */
    bool close_removed_psk;
    DaneMode dane;
    char **dane_resolvers;
    char *dane_trust_anchor; /* This is NULL for the system's. */
    char **namespaces;
    char *tags_directory; /* NULL for the default */

    unsigned max_handshakes;
    unsigned max_handshakes_per_source;
    unsigned max_workers; /* for each role; 0 to go by the number of CPUs */
    unsigned worker_handshakes;

    char *fetch_socket;
    char *fetch_directory;
    int64_t fetch_interval_s;

    GPtrArray *profiles; /* of Profile; the first two are the roles' own, in the order of Role */
    GHashTable *by_section;
    Peers *peers;
} Config;

Config *config_ref(Config *config);
void config_unref(Config *config);

/* The profile whose Profile.section is @section, or NULL. */
const Profile *config_find_profile(const Config *config, const char *section);

/* The profiles whose headings match a handshake, from the most specific to the role's. */
GPtrArray *config_matches(const Config *config, const HandshakeParams *params);

/* The first of those, which governs it. Nothing that a peer sends has a say in it. */
const Profile *config_profile(const Config *config, const HandshakeParams *params);

/* The profile whose certificate we show. @server_name is a client's SNI, or empty. */
const Profile *config_identity_profile(const Config *config, const HandshakeParams *params,
                                       const char *server_name);

/* Whether either of those could give @profile for @params, whatever name a peer asks for. */
bool config_profile_is_possible(const Config *config, const HandshakeParams *params,
                                const Profile *profile);

/* Whether any setting calls for tlshd-fetch. */
bool config_needs_fetch(const Config *config);

/* The allow and deny rules that name a tag, as Rule. */
GPtrArray *config_tag_rules(const Config *config);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_unref)
