// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The settings of [authenticate.client], [authenticate.server] or one of their peer sections, with
 * what a peer section inherits from its role's. One profile governs each handshake.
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

/* The values of tls.expect_no_padding. */
typedef enum {
    EXPECT_NO_PADDING_NO,
    EXPECT_NO_PADDING_AUTO, /* from a peer that says in the handshake that it never pads */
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
    unsigned index; /* in Config.profiles */
    char *section;
    Role role;
    const Profile *parent; /* the role's, for a peer section */
    bool by_sni;           /* it gives a certificate, and never governs a handshake */
    GHashTable *settings;  /* Key -> the IniEntry of this very section that set it */
    GPtrArray
        *repeated; /* These are its entries for all keys that may be repeated, other than rules. */
    const IniEntry *heading; /* This is the first, or NULL. */

    char *truststore;
    char **crls;
    char **crl_urls;
    char *certificate[N_IDENTITIES];
    char *private_key[N_IDENTITIES];

    /* These entries seem to be meant as those two keys. What needs such a file is refused. */
    const IniEntry *misspelt_truststore, *misspelt_crl;

    /* What every engine must honour. */
    AlgorithmSet suites; /* of Cipher; DTLS 1.2 goes by the same ciphers */
    SuiteOrder suite_order;
    AlgorithmSet groups; /* of Group */
    bool resumption;
    bool psk_only_exchange; /* a PSK may be used with no Diffie-Hellman exchange */

    DtlsVersion dtls_version;     /* a client's only one; a server's highest */
    DtlsVersion dtls_min_version; /* a server's lowest */

    ExpectNoPadding expect_no_padding; /* in the records of an authenticated peer, on TCP */

    /* An engine gets these through session_alpn(), session_server_name() and the judge. */
    char *alpn; /* NULL for the usual protocol, empty for none */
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

    /* The section's own, or NULL. policy/decide.h says which of them count. */
    RuleSet *allow;
    RuleSet *deny;
    RuleSet *pins;
};

/* With no setting yet, not even a default. @parent is NULL for a role's own section. */
Profile *profile_new(const char *section, Role role, const Profile *parent);
void profile_free(Profile *profile);
