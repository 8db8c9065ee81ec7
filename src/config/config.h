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

typedef struct {
    const char *path;
    const char *text;
    size_t size;
} ConfigFile;

/*
 * Parses the main file and the drop-in files that follow it, and adds to @problems all that is
 * wrong with them. Returns NULL if any of that is an error.
 */
Config *config_parse(const ConfigFile *files, unsigned count, GPtrArray *problems);

/* The same, but returns what it could read. That is for finding more faults, never for use. */
Config *config_parse_anyway(const ConfigFile *files, unsigned count, GPtrArray *problems);

Config *config_ref(Config *config);
void config_unref(Config *config);

/* The configuration for a worker, as a floating reference. Private keys are not named. */
GVariant *config_export(const Config *config);
Config *config_import(GVariant *exported);

#define CONFIG_EXPORT_TYPE "(aya(ayuayay))"

/* The same for the administrator. The values that name private keys pass through @redact. */
GVariant *config_export_redacted(const Config *config, char *(*redact)(const char *value));

/* The whole configuration, for the supervisor and the loader. It may hold a token's PIN. */
void config_pack(const Config *config, Secret **pack);
Config *config_unpack(Unpack *unpack);

/* The profile whose Profile.section is @section, or NULL. */
const Profile *config_find_profile(const Config *config, const char *section);

/* The profiles whose headings match a handshake, from the most specific to the role's. */
GPtrArray *config_matches(const Config *config, const Terms *terms);

/* The first of those, which governs it. Nothing that a peer sends has a say in it. */
const Profile *config_profile(const Config *config, const Terms *terms);

/* The profile whose certificate we show. @server_name is a client's SNI, or empty. */
const Profile *config_identity_profile(const Config *config, const Terms *terms,
                                       const char *server_name);

/* Whether either of those could give @profile for @terms, whatever name a peer asks for. */
bool config_profile_is_possible(const Config *config, const Terms *terms, const Profile *profile);

/* Whether any setting calls for tlshd-fetch. */
bool config_needs_fetch(const Config *config);

/* The allow and deny rules that name a tag, as Rule. */
GPtrArray *config_tag_rules(const Config *config);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_unref)
