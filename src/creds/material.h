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
} Material;

/* A CRL that tlshd-fetch keeps in a file; see crl_urls.h. */
typedef struct {
    char **urls; /* These lead to the same list, and are tried in turn. */
    char *path;
    const X509_NAME *issuer; /* It must be this CA's list, unless this is NULL. */
} CrlDownload;

/* The source of what @profile puts in @slot, or NULL if that is nothing. */
char *material_source(const Profile *profile, Slot slot);

/*
 * Always returns a material. If its files are broken or half written it takes over the data of
 * @previous, which may be NULL, unless that could let in a peer that the new settings would not.
 * @downloads is an array of CrlDownload for SLOT_CRL, or NULL.
 */
Material *material_load(const Profile *profile, Slot slot, const GPtrArray *downloads,
                        const Material *previous);

/*
 * For CRLs that changed with no reload: @material also takes each list of @previous that it has no
 * successor for, and warns of that. @anchors show who signed a list.
 */
void material_keep_newer_crls(Material *material, Material *previous, Material *anchors);

/* Whether its error is only that a token has yet to answer, which is nothing to report. */
bool material_awaits_token(const Material *material);

/* Whether its error is that tlshd-fetch has yet to download a CRL, which no reload can change. */
bool material_awaits_download(const Material *material);

/* What its error means for handshakes, as a clause. */
const char *material_fallback_text(const Material *material);

/* An identity from outside the configuration. It takes @chain, which is floating, and @key. */
Material *material_new_identity(const char *source, GVariant *chain, Secret *key);

/* A trust store from outside the configuration. It takes @index, which is floating. */
Material *material_new_anchors(const char *source, GVariant *index);

/* The public part, as a floating reference. */
GVariant *material_export(const Material *material);
Material *material_import(GVariant *exported);

/* These need data. The result belongs to @material. */
Anchors *material_anchors(Material *material);
const GPtrArray *material_crls(Material *material);
MUST_CHECK const Identity *material_identity(Material *material, GError **error);

Material *material_ref(Material *material);
void material_unref(Material *material);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Material, material_unref)
