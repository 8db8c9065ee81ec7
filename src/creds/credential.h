// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * One trust store, CRL or certificate with its key, as loaded from files. A material never changes.
 * Snapshots share those whose files are untouched, so a large CRL is parsed once.
 */
#pragma once

#include "base/problems.h"
#include "config/profile.h"
#include "creds/crls.h"
#include "creds/identity.h"
#include "creds/token.h"

/* The places that a profile has for materials. */
typedef enum {
    SLOT_ANCHORS,
    SLOT_CRL,
    SLOT_IDENTITY, /* and one more for each further IdentityKind */
    N_SLOTS = SLOT_IDENTITY + N_IDENTITIES
} Slot;

typedef struct {
    char *source;   /* its settings, as in "x509.crl /etc/a.crl"; equal sources load alike */
    GVariant *data; /* the index or chain; NULL if nothing good has been loaded */
    char *error;    /* why the files did not load; if there is data, it is the last good */
    Cause cause;    /* of that error */

    /* Only in the supervisor. An identity with data has either a key or a token. */
    Secret *key;
    TokenIdentity *token;
    TokenIdentity *asked; /* what the settings want from a token, whatever it has answered */
    Stamps *stamps;
    GPtrArray *warnings; /* of Problem */

    /* Parsed from data on first use. */
    Anchors *anchors;
    GPtrArray *crls;
    Identity *identity;
} Credential;

/* A CRL that tlshd-fetch keeps in a file; see crl_urls.h. */
typedef struct {
    char **urls; /* These lead to the same list, and are tried in turn. */
    char *path;
    const X509_NAME *issuer; /* It must be this CA's list, unless this is NULL. */
} CrlDownload;

/* Makes a credential that has no data yet. */
Credential *credential_new(const char *source);

/* Takes @data, which is floating. Returns false if that is NULL. */
bool credential_set_data(Credential *credential, GVariant *data);

/*
 * For CRLs that changed with no reload: @credential also takes each list of @previous that it has
 * no successor for, and warns of that. @anchors show who signed a list.
 */
void credential_keep_newer_crls(Credential *credential, Credential *previous, Credential *anchors);

/* Whether its error is only that a token has yet to answer, which is nothing to report. */
bool credential_awaits_token(const Credential *credential);

/* Whether its error is that tlshd-fetch has yet to download a CRL, which no reload can change. */
bool credential_awaits_download(const Credential *credential);

/* What its error means for handshakes, as a clause. */
const char *credential_fallback_text(const Credential *credential);

/* An identity from outside the configuration. It takes @chain, which is floating, and @key. */
Credential *credential_new_identity(const char *source, GVariant *chain, Secret *key);

/* A trust store from outside the configuration. It takes @index, which is floating. */
Credential *credential_new_anchors(const char *source, GVariant *index);

/* The public part, as a floating reference. */
GVariant *credential_export(const Credential *credential);
Credential *credential_import(GVariant *exported);

/* These need data. The result belongs to @credential. */
Anchors *credential_anchors(Credential *credential);
const GPtrArray *credential_crls(Credential *credential);
MUST_CHECK const Identity *credential_identity(Credential *credential, GError **error);

Credential *credential_ref(Credential *credential);
void credential_unref(Credential *credential);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Credential, credential_unref)
