// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Limits what a ticket is good for. A server does that by the key that it seals tickets with, and a
 * client by its store.
 */
#pragma once

#include "tls/session/session.h"

typedef struct {
    Secret *data; /* This is from gnutls_session_get_data2(). */
    bool showed_identity;
    bool post_quantum; /* The certificate that we showed was the post-quantum one. */
} Ticket;

/* These two return GnuTLS's result. */
MUST_CHECK int tickets_server_key(const Session *session, Secret *key);
MUST_CHECK int tickets_cache_key(const Session *session, CacheKey *key);

/* Returns NULL if there is none that still holds. It stays the store's. */
const Ticket *tickets_find(const Session *session, const CacheKey *key);

/* Stores the ticket that @tls has just read, until it or the server's chain expires. */
void tickets_keep(const Session *session, const CacheKey *key, gnutls_session_t tls);
void tickets_drop(const Session *session, const CacheKey *key);
