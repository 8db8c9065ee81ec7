// SPDX-License-Identifier: GPL-2.0-or-later
/* Binds each ticket to the certificates, the mode and the server under which it was issued. */
#include "tls/gnutls/tickets.h"

#include <gnutls/crypto.h>
#include <string.h>
#include <time.h>

#define MAX_TICKETS 1024

/* A ticket is good only under the certificates that it was issued under, and in that mode. */
int tickets_server_key(const Session *session, Secret *key)
{
    const Snapshot *snapshot = session->context->snapshot;
    g_autoptr(GByteArray) label = g_byte_array_new();
    const uint8_t mode = session->params.mode;

    g_byte_array_append(label, &mode, 1);
    for (Slot slot = SLOT_IDENTITY; slot < N_SLOTS; slot++) {
        const Credential *identity = snapshot_credential(snapshot, session->identity_profile, slot);

        if (identity && identity->data)
            g_byte_array_append(label, g_variant_get_data(identity->data),
                                (unsigned)g_variant_get_size(identity->data));
    }
    return gnutls_hmac_fast(GNUTLS_MAC_SHA512, session->ticket_key->data, session->ticket_key->size,
                            label->data, label->len, key->data);
}

/* Within one snapshot, the section and the mode settle which identity a client shows. */
int tickets_cache_key(const Session *session, CacheKey *key)
{
    g_autofree char *name = judge_expected_name(session->profile, &session->params);
    g_autofree char *text =
        g_strdup_printf("%u %u %s %s", session->profile->index, session->params.mode,
                        address_text(&session->params.peer).text, name);

    return gnutls_hash_fast(GNUTLS_DIG_SHA256, text, strlen(text), key->bytes);
}

static void ticket_free(void *ticket)
{
    secret_free(((Ticket *)ticket)->data);
    g_free(ticket);
}

static Cache *store(const Session *session)
{
    if (!session->context->tickets)
        session->context->tickets = cache_new(MAX_TICKETS, ticket_free);
    return session->context->tickets;
}

const Ticket *tickets_find(const Session *session, const CacheKey *key)
{
    return cache_get(store(session), key, time(NULL));
}

void tickets_keep(const Session *session, const CacheKey *key, gnutls_session_t tls)
{
    Validity validity = session->verdict->validity;
    g_auto(gnutls_datum_t) data = { 0 };
    Ticket *ticket;

    if (gnutls_session_get_data2(tls, &data) < 0)
        return;
    ticket = g_new(Ticket, 1);
    *ticket = (Ticket){ secret_new(data.data, data.size), session->identity != NULL,
                        session->identity_ref.kind == IDENTITY_POST_QUANTUM };
    explicit_bzero(data.data, data.size);
    validity.until = MIN(validity.until, time(NULL) + TICKET_LIFETIME_S);
    cache_put(store(session), key, ticket, validity);
}

void tickets_drop(const Session *session, const CacheKey *key)
{
    cache_drop(store(session), key);
}
