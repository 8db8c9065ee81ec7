// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A Session is the state of one handshake. This file also has the decisions that every TLS library
 * must make alike: which settings apply, which certificate we show, and whether the peer is
 * accepted. The engines call these functions. tls/handshake.h is what runs a session.
 */
#pragma once

#include "base/traffic.h"
#include "tls/session/context.h"
#include "tls/wire/hello.h"
#include "tls/wire/wire.h"
#include "verify/judge.h"

#include <gnutls/dtls.h>

typedef struct Engine Engine;

/* Names one of our identities to whoever holds the keys. */
typedef struct {
    uint32_t profile;
    uint32_t kind; /* This is an IdentityKind. */
} IdentityRef;

/*
 * The session's owner supplies these, since a session has no access to keys or to tlshd-fetch.
 * sign() and find_psk() may block until the handshake's deadline.
 */
typedef struct {
    Secret *(*sign)(void *owner, IdentityRef identity, gnutls_sign_algorithm_t algorithm,
                    bool is_hash, const gnutls_datum_t *data, GError **error);
    Secret *(*find_psk)(void *owner, const char *identity, GError **error);

    /*
     * Starts a lookup by tlshd-fetch, and leads to session_take_answer(), perhaps before it
     * returns. For TLSA records @subject is NULL. With @has_staple, only a known revocation
     * matters.
     */
    void (*look_up)(void *owner, const OcspSubject *subject, bool has_staple);
} SessionHooks;

typedef struct {
    HandshakeParams params;
    int fd; /* This is borrowed, and shared with the kernel. No option or flag on it may change. */
    Context *context;
    const SessionHooks *hooks;
    void *owner;

    /* From the request, if it brings credentials of its own. */
    Credential *request_identity;
    Secret *psk; /* This is a client's PSK. Its identity is in outcome.identity. */

    bool may_resume;
    Secret *ticket_key; /* A server has this if it may resume sessions. */

    bool never_pads;      /* The owner will hand the keys to kTLS, which never pads a record. */
    bool peer_never_pads; /* The peer said the same. Believe it only if it is authenticated. */

    const Profile *profile; /* This profile governs the handshake, and is fixed from the start. */
    /* We show this profile's certificate. SNI may choose another than the one above. */
    const Profile *identity_profile;
    Credential *identity; /* This is the certificate that we show, once it is chosen. */
    IdentityRef identity_ref;
    Peer *peer;       /* This is set once the peer's certificate is accepted. */
    Verdict *verdict; /* This is the latest verdict on the peer. */
    bool is_waiting;  /* A lookup has no answer yet. */
    bool has_asked[N_LOOKUP_KINDS];
    GError *no_answer;      /* This says why the latest lookup gave nothing. */
    Tlsa *tlsa;             /* These are the server's usable records. */
    GBytes *staple;         /* This is the OCSP response that the peer sent. */
    int64_t stapled_until;  /* If that says "good", it does so until this time. */
    TrafficKeys *held_keys; /* The handshake is over, and its keys wait for an OCSP response. */

    Outcome outcome;
    GError *error; /* This is the first failure, which is the true cause. */

    const Engine *engine;
    void *engine_state;
    uint64_t wake_us; /* If this is not 0, the engine wants a step by then. */

    /* These are for DTLS. */
    Wire *wire;
    bool cookie_returned; /* With LISTENER_GREET, a session goes no further than this. */
    gnutls_dtls_prestate_st after_cookie; /* A DTLS 1.2 server's numbering goes on from here. */
} Session;

typedef enum {
    STEP_FAILED,
    STEP_DONE,
    STEP_READ,
    STEP_WRITE,
    STEP_ANSWER, /* Wait for session_take_answer(), whatever the socket says. */
    /* Wait until wake_us, whatever the socket says. This happens only if may_resume is set. */
    STEP_PAUSE
} Step;

/*
 * A TLS library, as a session sees it. A function that fails calls session_fail() first.
 *
 * An engine reads no byte past the handshake's last record, since those cannot be handed back to
 * the kernel. It passes MSG_DONTWAIT and MSG_NOSIGNAL, since the socket's own mode is not ours.
 */
struct Engine {
    /* Sets session->engine_state. */
    bool (*start)(Session *session);

    Step (*step)(Session *session);

    /*
     * After STEP_DONE: passes the peer's certificates to session_verify_peer() if that has not
     * been done, confirms that a PSK was used where one was asked for, names the protocol, suite,
     * group and ALPN in the outcome, and exports the keys.
     */
    bool (*finish)(Session *session, TrafficKeys *keys);

    /* Sends a fatal alert, if it can without waiting. */
    void (*send_alert)(Session *session, gnutls_alert_description_t alert);

    /* Returns what the handshake is waiting for, as in "the peer sent nothing". */
    const char *(*progress)(const Session *session);

    /* This is called whether or not start() succeeded. */
    void (*free)(Session *session);
};

Session *session_new(Context *context, const HandshakeParams *params, int fd,
                     const SessionHooks *hooks, void *owner);
void session_free(Session *session);

/* Records @error, which it takes, unless the session has failed already. */
void session_fail(Session *session, GError *error);
G_GNUC_PRINTF(3, 4) void session_failf(Session *session, Cause cause, const char *format, ...);

/* Fails the session for having reached its deadline, and says how far it came. */
void session_time_out(Session *session);

/* Ends a lookup, with @answer or else with @error. Call handshake_step() afterwards. */
void session_take_answer(Session *session, Cursor answer, const GError *error);

/*
 * The rest is for the engines and tls/handshake.c. A MUST_CHECK function that returns false or NULL
 * has failed the session.
 */

/*
 * Returns a client's SNI, for the caller to free. Returns NULL for an address (RFC 6066, section
 * 3).
 */
char *session_server_name(const Session *session);

/* Returns the ALPN protocol that we offer or answer, or NULL. */
const char *session_alpn(const Session *session);

/* Judges the peer's certificates, which may be none, and sets session->peer if it has any. */
MUST_CHECK bool session_verify_peer(Session *session, const gnutls_datum_t *chain, unsigned length);

/* Judges what only the finished handshake shows. No keys leave a session without this. */
MUST_CHECK bool session_judge_finished(Session *session);

/*
 * The next two are in lookups.c. Each returns STEP_DONE when it has nothing more to do, and may be
 * called again.
 */

/* This comes before a client's first message. */
Step session_find_tlsa(Session *session);

/* This comes after the handshake, so that nothing is fetched for a peer that has proved nothing. */
Step session_check_ocsp(Session *session);

/* The rest is in credentials.c. */

/*
 * A role that lacks any of its credentials refuses every peer, even one that would not have needed
 * them.
 */
MUST_CHECK bool session_require_credentials(Session *session);

/* A server settles its certificate, and checks that it can serve, on the first ClientHello. */
MUST_CHECK bool session_accept_hello(Session *session, const Hello *hello);

/*
 * Returns our post-quantum identity, if there is one; the engine knows whether the peer can take
 * it.
 */
Credential *session_post_quantum_identity(const Session *session);

/* Sets session->identity. That is NULL for a client that has been asked to show none. */
MUST_CHECK bool session_choose_identity(Session *session, bool peer_takes_post_quantum);

/* Returns a server's PSK for the identity that the client offers. */
MUST_CHECK Secret *session_find_psk(Session *session, const gnutls_datum_t *identity);

/* This does the same, except that an unknown identity gives NULL and does not fail the session. */
Secret *session_try_psk(Session *session, const gnutls_datum_t *identity);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Session, session_free)
