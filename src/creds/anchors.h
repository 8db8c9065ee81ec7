// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A trust store is parsed once when it loads, and indexed by subject. A worker parses only the
 * anchors that peers' chains name, so neither its memory nor a handshake's cost grows with the
 * store.
 */
#pragma once

#include "base/file.h"
#include "creds/certificate.h"

typedef struct Anchors Anchors;

/* Both return the index as a floating reference. @path is a file or a directory. */
MUST_CHECK GVariant *anchors_index(const char *path, Stamps *stamps, GPtrArray *warnings,
                                   GError **error);
MUST_CHECK GVariant *anchors_index_system(Stamps *stamps, GError **error);

/* Returns the index of one certificate that is in no file. */
MUST_CHECK GVariant *anchors_index_one(GBytes *der, GError **error);

Anchors *anchors_new(GVariant *index);
void anchors_free(Anchors *anchors);

/*
 * Returns the cache of paths that are known to lead to these anchors. Its values are freed with
 * g_free().
 */
Cache *anchors_verified(const Anchors *anchors);

/* The certificates that these functions give belong to @anchors. */
unsigned anchors_count(const Anchors *anchors);
X509 *anchors_get(Anchors *anchors, unsigned position);

/* Returns the anchors whose subject is @name, the latest to be issued first. */
GPtrArray *anchors_named(Anchors *anchors, const X509_NAME *name);

/* Returns the anchor that is the same as @certificate, or NULL. */
X509 *anchors_find(Anchors *anchors, X509 *certificate);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Anchors, anchors_free)
