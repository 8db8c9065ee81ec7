// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A Profile holds the settings of [authenticate.client], [authenticate.server] or one of their peer
 * sections, with what a peer section inherits from its role's. One profile governs each handshake.
 */
#pragma once

#include "base/handshake.h"
#include "config/algorithms.h"
#include "config/rules.h"

typedef enum {
    IDENTITY_CLASSICAL,
    IDENTITY_POST_QUANTUM,
    N_IDENTITIES
} IdentityKind;

/* These are the values of tls.expect_no_padding. */
typedef enum {
    EXPECT_NO_PADDING_NO,
    /* Expect none from a peer that says in the handshake that it never pads. */
    EXPECT_NO_PADDING_AUTO,
    EXPECT_NO_PADDING_YES
} ExpectNoPadding;

typedef enum {
    OCSP_OFF,
    OCSP_SOFT,
    OCSP_REQUIRED
} OcspMode;

/* In x509.crl_url, this stands for the URLs in the configured certificates. */
#define CRL_URL_AUTO "auto"

/* Paths are NULL where not set. */
typedef struct Profile Profile;
struct Profile {
    unsigned index; /* This is its position in Config.profiles. */
    char *section;
    Role role;
    const Profile *parent; /* For a peer section, this is the profile of its role. */
    bool by_sni; /* The section only gives a certificate, and never governs a handshake. */
    /* This maps each Key to the IniEntry by which this very section set it. */
    GHashTable *settings;
    /* These are its entries for all keys that may be repeated, other than rules. */
    GPtrArray *repeated;
    const IniEntry *heading; /* This is the first, or NULL. */

    char *truststore;
    char **crls;
    char **crl_urls;
    char *certificate[N_IDENTITIES];
    char *private_key[N_IDENTITIES];

    /* These entries seem to be meant as those two keys. What needs such a file is refused. */
    const IniEntry *misspelt_truststore, *misspelt_crl;

    /* Every engine must honour these. */
    AlgorithmSet suites; /* This is a set of Cipher. DTLS 1.2 uses the same ciphers. */
    SuiteOrder suite_order;
    AlgorithmSet groups; /* The elements are Group. */
    bool resumption;
    bool psk_only_exchange; /* A PSK may be used without a Diffie-Hellman exchange. */

    /* A client speaks only this version. For a server it is the highest. */
    DtlsVersion dtls_version;
    DtlsVersion dtls_min_version; /* This is the lowest version that a server takes. */

    /* This applies to the records of an authenticated peer, on TCP. */
    ExpectNoPadding expect_no_padding;

    /* An engine gets these through session_alpn(), session_server_name() and the judge. */
    char *alpn; /* This is NULL for the usual protocol, empty for none. */
    char *name;
    bool require_certificate;
    bool bind_address;
    bool accept_server_auth;
    bool strict_revocation;
    bool strict_rfc9289;
    OcspMode ocsp;
    char *ocsp_url; /* If this is NULL, the peer's certificate names the responder. */

    /* These say when a live connection is made again. Each is 0 for never. */
    int64_t max_age_s;
    uint64_t max_bytes;
    int64_t reconnect_before_expiry_s;

    /* These are the section's own rules, or NULL. policy/decide.h says which of them count. */
    RuleSet *allow;
    RuleSet *deny;
    RuleSet *pins;
};

/*
 * Returns a profile with no settings, not even the defaults. @parent is NULL for a role's own
 * section.
 */
Profile *profile_new(const char *section, Role role, const Profile *parent);
void profile_free(Profile *profile);
