// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Which PSK a TLS 1.3 server takes, when the client offers several (RFC 8446, section 4.2.11).
 *
 * GnuTLS asks only for the first identity whose ticket age is 0, and its callback has no way to say
 * "try the next". So we choose beforehand, and give the identities ahead of ours another age in the
 * buffer that GnuTLS is about to parse. By then it has copied the ClientHello for the transcript
 * and for the binder, so both are checked against what the client sent. If a later GnuTLS worked
 * otherwise, it would check a wrong binder or ask for an unknown identity, and so refuse the
 * client.
 */
#include "tls/gnutls/state.h"
#include "tls/session/ciphers.h"

#include <string.h>

#define AGE_SIZE 4
#define SHA256_SIZE 32

/* One more than the supervisor will look up, so that its refusal says why the handshake ends. */
#define MAX_CANDIDATES 11

/* This is the pre_shared_key extension, or what is left to read of it. */
typedef struct {
    Cursor identities;
    Cursor binders;
} Offers;

typedef struct {
    Cursor identity;
    Cursor age;
    Cursor binder;
} Offer;

typedef struct {
    Cursor identities[MAX_CANDIDATES];
    size_t count;
} Candidates;

static bool take_offer(Offers *offers, Offer *offer)
{
    return cursor_vector(&offers->identities, 2, &offer->identity) &&
           cursor_take(&offers->identities, AGE_SIZE, &offer->age) &&
           cursor_vector(&offers->binders, 1, &offer->binder);
}

static bool is_ticket(const Offer *offer)
{
    return memcmp(offer->age.data, "\0\0\0\0", AGE_SIZE) != 0;
}

static bool can_check_binder(const Offer *offer)
{
    return HAVE_PSK_HASH_CHOICE || offer->binder.size == SHA256_SIZE;
}

static void add_candidates(Candidates *candidates, Offers offers, bool checkable)
{
    Offer offer;

    while (candidates->count < MAX_CANDIDATES && take_offer(&offers, &offer)) {
        if (!is_ticket(&offer) && can_check_binder(&offer) == checkable)
            candidates->identities[candidates->count++] = offer.identity;
    }
}

static void hide_offers_before(Offers offers, Cursor chosen)
{
    Offer offer;

    while (take_offer(&offers, &offer) && offer.identity.data != chosen.data)
        memset((uint8_t *)offer.age.data, 0xff, AGE_SIZE);
}

/* GnuTLS would pass over all the offers, and the failure would blame the keys. */
static bool have_suite_for_any(Session *session, Offers offers)
{
    GError *error = NULL;
    Offer offer;

    while (take_offer(&offers, &offer)) {
        g_clear_error(&error);
        if (ciphers_allow_psk(
                session->profile,
                offer.binder.size == SHA256_SIZE ? GNUTLS_MAC_SHA256 : GNUTLS_MAC_SHA384, &error))
            return true;
    }
    if (error)
        session_fail(session, error);
    return !error;
}

int gtls_choose_psk(gnutls_session_t tls)
{
    Session *session = gnutls_session_get_ptr(tls);
    GnutlsState *state = session->engine_state;
    Cursor extension = state->hello.psk_extension;
    Candidates candidates = { 0 };
    size_t chosen = 0;
    Offers offers;

    g_clear_pointer(&state->chosen_psk, secret_free);
    if (!cursor_vector(&extension, 2, &offers.identities) ||
        !cursor_vector(&extension, 2, &offers.binders))
        return 0;
    if (!have_suite_for_any(session, offers))
        return GNUTLS_E_USER_ERROR;
    add_candidates(&candidates, offers, true);
    /* These cannot succeed, but if nothing else is known, their failure says what to fix. */
    add_candidates(&candidates, offers, false);

    /* The last is left for GnuTLS to ask about, which fails the session if it is unknown too. */
    for (; chosen + 1 < candidates.count; chosen++) {
        Cursor identity = candidates.identities[chosen];
        gnutls_datum_t name = datum_view(identity.data, identity.size);

        state->chosen_psk = session_try_psk(session, &name);
        if (session->error)
            return GNUTLS_E_USER_ERROR;
        if (state->chosen_psk)
            break;
    }
    if (candidates.count > 1)
        hide_offers_before(offers, candidates.identities[chosen]);
    return 0;
}

/*
 * A GnuTLS that has both hashes asks once for each, and a lookup is not spent on the second time.
 */
const Secret *gtls_find_psk(Session *session, const gnutls_datum_t *identity)
{
    GnutlsState *state = session->engine_state;
    const char *name = session->outcome.identity;

    if (!state->chosen_psk || identity->size != strlen(name) ||
        memcmp(identity->data, name, identity->size) != 0) {
        secret_free(state->chosen_psk);
        state->chosen_psk = session_find_psk(session, identity);
    }
    return state->chosen_psk;
}
