// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Trust anchors. The supervisor parses a store once and sorts it by subject. A worker parses only
 * the anchors that peers' chains name, so neither its memory nor a handshake's cost grows with the
 * store.
 */
#pragma once

#include "base/file.h"
#include "creds/x509.h"

#define ANCHORS_MAX_BYTES (32 * MIB)

typedef struct Anchors Anchors;

/* Both return the index as a floating reference. */
MUST_CHECK GVariant *anchors_index(const Secret *file, GError **error);
MUST_CHECK GVariant *anchors_index_system(Stamps *stamps, GError **error);

Anchors *anchors_new(GVariant *index);
void anchors_free(Anchors *anchors);

/* The chains that are known to lead to these anchors, for whoever checks them to fill and ask. */
Cache *anchors_verified(const Anchors *anchors);

/*
 * A trust list with every anchor that could matter to @chain. Those are added to @candidates too.
 * Both the list and the certificates belong to @anchors.
 */
MUST_CHECK gnutls_x509_trust_list_t anchors_for_chain(Anchors *anchors, const GPtrArray *chain,
                                                      GPtrArray *candidates, GError **error);
