// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A Credential is one trust store, one set of CRLs, or one certificate with its key, as loaded from
 * files. It never changes. Snapshots share the credentials whose files are untouched, so a large
 * CRL is parsed once.
 */
#pragma once

#include "base/problems.h"
#include "config/profile.h"
#include "creds/crls.h"
#include "creds/identity.h"
#include "creds/token.h"

/* A profile has one slot for each credential that it can name. */
typedef enum {
    SLOT_ANCHORS,
    SLOT_CRL,
    SLOT_IDENTITY, /* Each further IdentityKind has the next slot. */
    N_SLOTS = SLOT_IDENTITY + N_IDENTITIES
} Slot;

typedef struct {
    /* These are its settings, as in "x509.crl /etc/a.crl". Equal sources load alike. */
    char *source;
    /* This is the index or the chain. It is NULL if nothing good has been loaded. */
    GVariant *data;
    /* This says why the files did not load. If there is data too, that is the last good version. */
    char *error;
    Cause cause; /* This is the cause of that error. */

    /* Only the supervisor has these. An identity with data has either a key or a token. */
    Secret *key;
    TokenIdentity *token;
    /* This is what the settings want from a token, whether or not the token has it. */
    TokenIdentity *asked;
    Stamps *stamps;
    GPtrArray *warnings; /* The elements are Problem. */

    /* These are parsed from the data when they are first used. */
    Anchors *anchors;
    GPtrArray *crls;
    Identity *identity;
} Credential;

/* This is a CRL that tlshd-fetch keeps in a file; see crl_urls.h. */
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
 * This is for CRLs that changed without a reload. @credential also takes each list of @previous
 * that it has no successor for, and warns of that. @anchors show who signed a list.
 */
void credential_keep_newer_crls(Credential *credential, Credential *previous, Credential *anchors);

/* Returns whether its error is only that a token has yet to answer, which is nothing to report. */
bool credential_awaits_token(const Credential *credential);

/*
 * Returns whether its error is that tlshd-fetch has yet to download a CRL, which no reload can
 * change.
 */
bool credential_awaits_download(const Credential *credential);

/* Returns what its error means for handshakes, as a clause. */
const char *credential_fallback_text(const Credential *credential);

/*
 * Makes an identity that is not from the configuration. It takes @chain, which is floating, and
 * @key.
 */
Credential *credential_new_identity(const char *source, GVariant *chain, Secret *key);

/* Makes a trust store that is not from the configuration. It takes @index, which is floating. */
Credential *credential_new_anchors(const char *source, GVariant *index);

/* Returns the public part, as a floating reference. */
GVariant *credential_export(const Credential *credential);
Credential *credential_import(GVariant *exported);

/* These need data. The result belongs to @credential. */
Anchors *credential_anchors(Credential *credential);
const GPtrArray *credential_crls(Credential *credential);
MUST_CHECK const Identity *credential_identity(Credential *credential, GError **error);

Credential *credential_ref(Credential *credential);
void credential_unref(Credential *credential);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Credential, credential_unref)
