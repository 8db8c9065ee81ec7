// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A Config is the parsed configuration file. It names other files but opens none; creds/snapshot.h
 * does that.
 */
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
    GPtrArray *entries;   /* These are the IniEntry lines that all of this was made from. */
    GHashTable *settings; /* This is as in a Profile, for the keys outside any. */

    unsigned loglevel;
    unsigned tls_debug;
    unsigned netlink_debug;
    bool auto_reload; /* Saved settings apply without a reload. */
    char **keyrings;
    bool close_flagged; /* Close the live connections that a new handshake would refuse. */
    bool close_removed_psk;
    DaneMode dane;
    char **dane_resolvers;
    char *dane_trust_anchor; /* This is NULL for the system's. */
    char **namespaces;
    char *tags_directory; /* This is NULL for the default. */

    unsigned max_handshakes;
    unsigned max_handshakes_per_source;
    /* This is the limit for each role. If it is 0, the number of CPUs decides. */
    unsigned max_workers;
    unsigned worker_handshakes;

    char *fetch_socket;
    char *fetch_directory;
    int64_t fetch_interval_s;

    GPtrArray *profiles; /* The first two Profiles are those of the roles, in the order of Role. */
    GHashTable *by_section;
    Peers *peers;
} Config;

Config *config_ref(Config *config);
void config_unref(Config *config);

/* Returns the profile whose Profile.section is @section, or NULL. */
const Profile *config_find_profile(const Config *config, const char *section);

/* Returns the profiles whose headings match a handshake, from the most specific to the role's. */
GPtrArray *config_matches(const Config *config, const HandshakeParams *params);

/*
 * Returns the first of those profiles, which governs the handshake. Nothing that a peer sends
 * affects the choice.
 */
const Profile *config_profile(const Config *config, const HandshakeParams *params);

/* Returns the profile whose certificate we show. @server_name is a client's SNI, or empty. */
const Profile *config_identity_profile(const Config *config, const HandshakeParams *params,
                                       const char *server_name);

/*
 * Returns whether either of those could give @profile for @params, whatever name a peer asks for.
 */
bool config_profile_is_possible(const Config *config, const HandshakeParams *params,
                                const Profile *profile);

/* Returns whether any setting calls for tlshd-fetch. */
bool config_needs_fetch(const Config *config);

/* Returns the allow and deny rules that name a tag, as Rule. */
GPtrArray *config_tag_rules(const Config *config);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_unref)
