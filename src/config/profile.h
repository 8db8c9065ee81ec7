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

/* Paths are NULL where not set. */
typedef struct Profile Profile;
struct Profile {
    unsigned index; /* in Config.profiles */
    char *section;
    Role role;
    const Profile *parent; /* the role's, for a peer section */
    bool by_sni;           /* it gives a certificate, and never governs a handshake */
    GHashTable *settings;  /* Key -> the IniEntry of this very section that set it */

    char *truststore;
    char **crls;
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

    /* The section's own, or NULL. policy/decide.h says which of them count. */
    RuleSet *allow;
    RuleSet *deny;
    RuleSet *pins;
};

/* With no setting yet, not even a default. @parent is NULL for a role's own section. */
Profile *profile_new(const char *section, Role role, const Profile *parent);
void profile_free(Profile *profile);
