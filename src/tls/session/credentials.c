// SPDX-License-Identifier: GPL-2.0-or-later
/* Checks that a session has the credentials that it needs, and chooses which of them it uses. */
#include "base/text.h"
#include "tls/session/ciphers.h"
#include "tls/session/session.h"

#include <string.h>

static Credential *configured(const Session *session, IdentityKind kind)
{
    Credential *credential = snapshot_credential(session->context->snapshot,
                                                 session->identity_profile, SLOT_IDENTITY + kind);

    return credential && credential->data ? credential : NULL;
}

static bool shows_certificate(const Session *session)
{
    return session->params.mode == MODE_X509 ||
           (session->params.mode == MODE_UNAUTH && session->params.role == ROLE_SERVER);
}

static bool wants_certificate(const Session *session)
{
    return session->params.mode == MODE_X509 ||
           (session->params.mode == MODE_UNAUTH && session->params.role == ROLE_CLIENT);
}

static bool require_identity(const Session *session, GError **error)
{
    const Snapshot *snapshot = session->context->snapshot;

    if (session->request_identity || configured(session, IDENTITY_CLASSICAL) ||
        configured(session, IDENTITY_POST_QUANTUM))
        return true;
    for (Slot slot = SLOT_IDENTITY; slot < N_SLOTS; slot++) {
        if (!snapshot_require(snapshot, session->identity_profile, slot, error))
            return false;
    }
    return config_error(error, "%s: [%s] has no x509.certificate and x509.private_key",
                        snapshot->config->path, session->identity_profile->section);
}

/* A server does not know the PSK yet, and DTLS has other rules for its hash. */
static bool require_suite_for_psk(const Session *session, GError **error)
{
    return !session->psk || session->params.datagram ||
           ciphers_allow_psk(session->profile, ciphers_psk_hash(session->outcome.identity), error);
}

bool session_require_credentials(Session *session)
{
    const Snapshot *snapshot = session->context->snapshot;
    GError *error = NULL;

    if ((!wants_certificate(session) || session->tlsa ||
         (snapshot_require(snapshot, session->profile, SLOT_ANCHORS, &error) &&
          snapshot_require(snapshot, session->profile, SLOT_CRL, &error))) &&
        (!shows_certificate(session) || require_identity(session, &error)) &&
        require_suite_for_psk(session, &error))
        return true;
    session_fail(session, error);
    return false;
}

bool session_accept_hello(Session *session, const Hello *hello)
{
    TEXT_SET(session->outcome.server_name, hello->server_name);
    session->identity_profile = config_identity_profile(session->context->snapshot->config,
                                                        &session->params, hello->server_name);
    if (session->params.mode == MODE_PSK && !hello->offers_psk && !session->params.datagram) {
        session_failf(session, CAUSE_PSK_UNKNOWN, "the peer offered no PSK");
        return false;
    }
    return session_require_credentials(session);
}

Credential *session_post_quantum_identity(const Session *session)
{
    return session->request_identity ? NULL : configured(session, IDENTITY_POST_QUANTUM);
}

bool session_choose_identity(Session *session, bool peer_takes_post_quantum)
{
    IdentityKind kind = peer_takes_post_quantum ? IDENTITY_POST_QUANTUM : IDENTITY_CLASSICAL;
    const Identity *identity;
    GError *error = NULL;

    if (!shows_certificate(session))
        return true;
    session->identity =
        session->request_identity ? session->request_identity : configured(session, kind);
    session->identity_ref = (IdentityRef){ session->identity_profile->index, kind };
    if (!session->identity) {
        if (snapshot_require(session->context->snapshot, session->identity_profile,
                             SLOT_IDENTITY + kind, &error))
            session_failf(session, CAUSE_NO_COMMON_ALGORITHM,
                          "the peer does not take our x509.pq.certificate, and [%s] has no other",
                          session->identity_profile->section);
        else
            session_fail(session, error);
        return false;
    }
    identity = credential_identity(session->identity, &error);
    if (!identity) {
        session_fail(session, error);
        return false;
    }
    TEXT_SET(session->outcome.local_identity, identity->subject);
    return true;
}

static Secret *look_up_psk(Session *session, const gnutls_datum_t *identity, GError **error)
{
    g_autofree char *name = g_strndup((const char *)identity->data, identity->size);

    if (identity->size == 0 || identity->size >= PSK_IDENTITY_SIZE ||
        strlen(name) != identity->size) {
        g_set_error(error, CAUSE_ERROR, CAUSE_PSK_UNKNOWN,
                    "the peer's PSK identity is not text of 1 to %d bytes", PSK_IDENTITY_SIZE - 1);
        return NULL;
    }
    TEXT_SET(session->outcome.identity, name);
    return session->hooks->find_psk(session->owner, name, error);
}

Secret *session_find_psk(Session *session, const gnutls_datum_t *identity)
{
    GError *error = NULL;
    Secret *psk = look_up_psk(session, identity, &error);

    if (!psk)
        session_fail(session, error);
    return psk;
}

Secret *session_try_psk(Session *session, const gnutls_datum_t *identity)
{
    g_autoptr(GError) error = NULL;
    Secret *psk = look_up_psk(session, identity, &error);

    if (!psk && cause_of(error) != CAUSE_PSK_UNKNOWN)
        session_fail(session, g_steal_pointer(&error));
    return psk;
}
