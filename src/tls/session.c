// SPDX-License-Identifier: GPL-2.0-or-later
#include "tls/session.h"

#include "base/text.h"
#include "tls/alerts.h"
#include "tls/engine.h"

#include <string.h>
#include <time.h>

Session *session_new(Context *context, const Terms *terms, int fd, const SessionHooks *hooks,
                     void *owner)
{
    Session *session = g_new0(Session, 1);

    session->terms = *terms;
    session->fd = fd;
    session->context = context_ref(context);
    session->hooks = hooks;
    session->owner = owner;
    session->profile = config_profile(context->snapshot->config, terms, terms->peer_name);
    return session;
}

void session_free(Session *session)
{
    if (session->engine)
        session->engine->free(session);
    g_clear_pointer(&session->peer, peer_unref);
    g_clear_error(&session->error);
    material_unref(session->own_identity);
    secret_free(session->psk);
    context_unref(session->context);
    g_free(session);
}

void session_fail(Session *session, GError *error)
{
    if (session->error) {
        g_error_free(error);
        return;
    }
    session->error = error;
    outcome_set_error(&session->outcome, error);
}

void session_failf(Session *session, Cause cause, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    session_fail(session, g_error_new_valist(CAUSE_ERROR, (int)cause, format, args));
    va_end(args);
}

void session_time_out(Session *session)
{
    session_failf(session, CAUSE_TIMEOUT, "timed out: %s",
                  session->engine ? session->engine->progress(session) : "it never started");
}

static Material *configured(const Session *session, IdentityKind kind)
{
    Material *material =
        snapshot_material(session->context->snapshot, session->profile, SLOT_IDENTITY + kind);

    return material && material->data ? material : NULL;
}

static bool shows_certificate(const Session *session)
{
    return session->terms.mode == MODE_X509 ||
           (session->terms.mode == MODE_UNAUTH && session->terms.role == ROLE_SERVER);
}

static bool wants_certificate(const Session *session)
{
    return session->terms.mode == MODE_X509 ||
           (session->terms.mode == MODE_UNAUTH && session->terms.role == ROLE_CLIENT);
}

static bool require_identity(const Session *session, GError **error)
{
    const Snapshot *snapshot = session->context->snapshot;

    if (session->own_identity || configured(session, IDENTITY_CLASSICAL) ||
        configured(session, IDENTITY_POST_QUANTUM))
        return true;
    for (Slot slot = SLOT_IDENTITY; slot < N_SLOTS; slot++) {
        if (!snapshot_require(snapshot, session->profile, slot, error))
            return false;
    }
    return fail(error, CAUSE_NO_CREDENTIALS,
                "%s: [%s] has no x509.certificate and x509.private_key", snapshot->config->path,
                session->profile->section);
}

/* A role that lacks any of its material refuses, even a peer that would not have needed it. */
static bool require_credentials(Session *session)
{
    const Snapshot *snapshot = session->context->snapshot;
    GError *error = NULL;

    if ((!wants_certificate(session) ||
         (snapshot_require(snapshot, session->profile, SLOT_ANCHORS, &error) &&
          snapshot_require(snapshot, session->profile, SLOT_CRL, &error))) &&
        (!shows_certificate(session) || require_identity(session, &error)))
        return true;
    session_fail(session, error);
    return false;
}

bool session_accept_hello(Session *session, const Hello *hello)
{
    session->profile =
        config_profile(session->context->snapshot->config, &session->terms, hello->server_name);
    if (session->terms.mode == MODE_PSK && !hello->offers_psk && !session->terms.datagram) {
        session_failf(session, CAUSE_PSK_UNKNOWN, "the peer offered no PSK");
        return false;
    }
    return require_credentials(session);
}

char *session_expected_name(const Session *session)
{
    const char *name = session->terms.peer_name;
    Address address = session->terms.peer;

    if (!*name || address_parse(&address, name))
        return g_strdup(address_host(&address).text);
    return g_strndup(name, strlen(name) - g_str_has_suffix(name, "."));
}

/* No request names its protocol. In the kernel's tree, PSK means NVMe, and all else sunrpc. */
const char *session_alpn(const Session *session)
{
    return session->terms.mode == MODE_PSK ? NULL : "sunrpc";
}

Material *session_post_quantum_identity(const Session *session)
{
    return session->own_identity ? NULL : configured(session, IDENTITY_POST_QUANTUM);
}

bool session_choose_identity(Session *session, bool peer_takes_post_quantum)
{
    IdentityKind kind = peer_takes_post_quantum ? IDENTITY_POST_QUANTUM : IDENTITY_CLASSICAL;
    const Identity *identity;
    GError *error = NULL;

    if (!shows_certificate(session))
        return true;
    session->identity = session->own_identity ? session->own_identity : configured(session, kind);
    session->identity_ref = (IdentityRef){ session->profile->index, kind };
    if (!session->identity) {
        if (snapshot_require(session->context->snapshot, session->profile, SLOT_IDENTITY + kind,
                             &error))
            session_failf(session, CAUSE_NO_COMMON_ALGORITHM,
                          "the peer does not take our x509.pq.certificate, and [%s] has no other",
                          session->profile->section);
        else
            session_fail(session, error);
        return false;
    }
    identity = material_identity(session->identity, &error);
    if (!identity) {
        session_fail(session, error);
        return false;
    }
    TEXT_SET(session->outcome.local_identity, identity->subject);
    return true;
}

Secret *session_find_psk(Session *session, const gnutls_datum_t *identity)
{
    g_autofree char *name = g_strndup((const char *)identity->data, identity->size);
    GError *error = NULL;
    Secret *psk;

    if (identity->size == 0 || identity->size >= PSK_IDENTITY_SIZE ||
        strlen(name) != identity->size) {
        session_failf(session, CAUSE_PSK_UNKNOWN,
                      "the peer's PSK identity is not text of 1 to %d bytes",
                      PSK_IDENTITY_SIZE - 1);
        return NULL;
    }
    TEXT_SET(session->outcome.identity, name);
    psk = session->hooks->find_psk(session->owner, name, &error);
    if (!psk)
        session_fail(session, error);
    return psk;
}

static bool judge(Session *session, const Peer *peer, GError **error)
{
    g_autofree char *name =
        session->terms.role == ROLE_CLIENT ? session_expected_name(session) : NULL;

    TEXT_SET(session->outcome.identity, peer->subject);
    return verify_chain(peer, session->context->snapshot, session->profile, error) &&
           (!name || verify_name(peer, name, error));
}

bool session_verify_peer(Session *session, const gnutls_datum_t *chain, unsigned length)
{
    g_autoptr(Peer) peer = NULL;
    GError *error = NULL;

    /* The client then gets no peer id, and the export's xprtsec= decides. */
    if (length == 0 && session->terms.role == ROLE_SERVER)
        return true;
    peer = peer_parse(chain, length, &error);
    if (!peer || !judge(session, peer, &error)) {
        session_fail(session, error);
        return false;
    }
    g_clear_pointer(&session->peer, peer_unref);
    session->peer = g_steal_pointer(&peer);
    return true;
}

static bool start(Session *session)
{
    if (session->terms.datagram) {
        session_failf(session, CAUSE_UNSUPPORTED, "the socket is UDP, and DTLS is not available");
        return false;
    }
    if (session->terms.role == ROLE_CLIENT && !require_credentials(session))
        return false;
    session->engine = &engine_gnutls;
    return session->engine->start(session);
}

static bool finish(Session *session, TrafficKeys *keys)
{
    g_autofree char *caveat = NULL;

    if (!session->engine->finish(session, keys))
        return false;
    if (session->terms.role == ROLE_CLIENT && wants_certificate(session) && !session->peer) {
        session_failf(session, CAUSE_CERT_INVALID, "the server showed no certificate");
        return false;
    }
    /* A TLS 1.3 client is done before the server has judged it, so this is its only warning. */
    if (session->identity)
        caveat = identity_date_problem(session->identity->identity, time(NULL));
    TEXT_SET(session->outcome.detail, caveat);
    session->outcome.certified = session->peer != NULL;
    session->outcome.cause = CAUSE_NONE;
    return true;
}

Step session_step(Session *session, TrafficKeys *keys)
{
    gnutls_alert_description_t alert;
    Step step = STEP_FAILED;

    if (session->engine || start(session))
        step = session->engine->step(session);
    if (step == STEP_DONE && !session->error && !finish(session, keys))
        step = STEP_FAILED;
    if (step != STEP_FAILED && !session->error)
        return step;

    g_assert(session->error);
    if (session->engine && alerts_for_cause(cause_of(session->error), &alert))
        session->engine->send_alert(session, alert);
    return STEP_FAILED;
}
