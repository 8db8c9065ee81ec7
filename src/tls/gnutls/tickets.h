// SPDX-License-Identifier: GPL-2.0-or-later
/* What a ticket is good for: the key that a server seals its own with, and a client's store. */
#pragma once

#include "tls/session/session.h"

typedef struct {
    Secret *data; /* from gnutls_session_get_data2() */
    bool showed_identity;
    bool post_quantum; /* that identity was */
} Ticket;

/* These two return GnuTLS's result. */
MUST_CHECK int tickets_server_key(const Session *session, Secret *key);
MUST_CHECK int tickets_cache_key(const Session *session, CacheKey *key);

/* NULL if there is none that still holds. It stays the store's. */
const Ticket *tickets_find(const Session *session, const CacheKey *key);

/* Stores the ticket that @tls has just read, until it or the server's chain expires. */
void tickets_keep(const Session *session, const CacheKey *key, gnutls_session_t tls);
void tickets_drop(const Session *session, const CacheKey *key);
