// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads a file of one or more certificates or CRLs, in PEM, DER or PKCS #7. */
#pragma once

#include "base/cause.h"
#include "base/secret.h"

typedef enum {
    BUNDLE_CERTIFICATES,
    BUNDLE_CRLS,
} BundleKind;

typedef struct {
    BundleKind kind;
    GPtrArray *objects;   /* These are the objects of that kind, each as DER in a GBytes. */
    bool has_other_kind;  /* It has CRLs where certificates are wanted, or the reverse. */
    char *first_label;    /* This is NULL unless the file is PEM. */
    const uint8_t *stray; /* This points at the first text that may be a damaged object. */
} Bundle;

/* Fills @bundle, which starts out zeroed. It fails if an object of @kind is damaged. */
MUST_CHECK bool bundle_parse(Bundle *bundle, BundleKind kind, const Secret *file, GError **error);
void bundle_clear(Bundle *bundle);

/* Fails, saying what @file holds instead, if @bundle has no object. */
MUST_CHECK bool bundle_require_objects(const Bundle *bundle, const Secret *file, GError **error);

/* Does both for a file of certificates, and returns the objects. */
MUST_CHECK GPtrArray *bundle_certificates(const Secret *file, GError **error);

/* Returns "certificate" or "CRL". */
const char *bundle_noun(BundleKind kind);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Bundle, bundle_clear)
