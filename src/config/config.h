// SPDX-License-Identifier: GPL-2.0-or-later
/* The configuration file, parsed. It names files but opens none; see creds/snapshot.h for those. */
#pragma once

#include "base/file.h"
#include "base/handshake.h"
#include "config/algorithms.h"
#include "config/rules.h"

#define CONFIG_MAX_BYTES (4 * MIB)

typedef enum {
    IDENTITY_CLASSICAL,
    IDENTITY_POST_QUANTUM,
    N_IDENTITIES
} IdentityKind;

/*
 * The settings of one section, with what a peer section inherits from its role's. Paths are NULL
 * where not set.
 */
typedef struct Profile Profile;
struct Profile {
    unsigned index; /* in Config.profiles */
    char *section;
    Role role;
    const Profile *parent; /* the role's, for a peer section */
    bool by_sni;           /* it gives a certificate, and never governs a handshake */
    GHashTable *settings;  /* Key -> the IniEntry of this very section that set it */

    char *truststore;
    char *crl;
    char *certificate[N_IDENTITIES];
    char *private_key[N_IDENTITIES];

    /* What every engine must honour. */
    AlgorithmSet suites; /* of Cipher; DTLS 1.2 goes by the same ciphers */
    AlgorithmSet groups; /* of Group */
    bool resumption;
    bool psk_only_exchange; /* a PSK may be used with no Diffie-Hellman exchange */

    DtlsVersion dtls_version;     /* a client's only one; a server's highest */
    DtlsVersion dtls_min_version; /* a server's lowest */

    bool expect_no_padding; /* in the records of an authenticated peer, on TCP */

    /* An engine gets these through session_alpn(), session_expected_name() and the judge. */
    char *alpn; /* NULL for the usual protocol, empty for none */
    char *name;
    bool require_certificate;
    bool bind_address;
    bool strict_rfc9289;

    /* The section's own, or NULL. policy/decide.h says which of them count. */
    RuleSet *allow;
    RuleSet *deny;
    RuleSet *pins;
};

typedef struct Peers Peers;

typedef struct {
    char *path;
    GPtrArray *entries;           /* of IniEntry: what all of this was made from */
    const IniEntry *unterminated; /* the last one, if no newline follows it */

    unsigned loglevel;
    unsigned tls_debug;
    unsigned netlink_debug;
    char **keyrings;
    bool close_flagged; /* live connections that a new handshake would refuse */
    char **namespaces;
    char *tags_directory; /* NULL for the default */

    unsigned max_handshakes;
    unsigned max_handshakes_per_source;
    unsigned max_workers; /* for each role; 0 to go by the number of CPUs */
    unsigned worker_handshakes;

    GPtrArray *profiles; /* of Profile; the first two are the roles' own, in the order of Role */
    GHashTable *by_section;
    Peers *peers;
} Config;

/* Adds to @problems all that is wrong with @text. Returns NULL if any of that is an error. */
Config *config_parse(const char *path, const char *text, size_t size, GPtrArray *problems);

/* The same, but returns what it could read. That is for finding more faults, never for use. */
Config *config_parse_anyway(const char *path, const char *text, size_t size, GPtrArray *problems);

Config *config_ref(Config *config);
void config_unref(Config *config);

/* The configuration for a worker, as a floating reference. Private keys are not named. */
GVariant *config_export(const Config *config);
Config *config_import(GVariant *exported);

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

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_unref)
