// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A client's engine goes by its settings. A server's goes by the ClientHello, so a server starts
 * with an engine that only reads that: the door.
 */
#include "tls/dtls_engines.h"

#include "tls/dtls.h"
#include "tls/failure.h"
#include "tls/gnutls/engine.h"
#include "tls/greeter.h"

#include <gnutls/crypto.h>

#if HAVE_DTLS13
#include "tls/cookie.h"
#include "tls/nss/engine.h"
#include "tls/nss/library.h"
#endif

void dtls_prepare(void)
{
#if HAVE_DTLS13
    nss_prepare();
#endif
}

static const Engine *engine_for_13(Session *session)
{
#if HAVE_DTLS13
    return &engine_nss;
#else
    session_failf(session, CAUSE_UNSUPPORTED,
                  "[%s] asks for DTLS 1.3, and this tlshd was built without NSS",
                  session->profile->section);
    return NULL;
#endif
}

typedef struct {
    Greeter greeter;

    bool sent_cookie;
    bool wrong_version;
} Door;

static bool door_start(Session *session)
{
    session->engine_state = g_new0(Door, 1);
    return true;
}

static void door_free(Session *session)
{
    Door *door = session->engine_state;

    greeter_clear(&door->greeter);

    g_free(door);
}

/* The next engine finds the ClientHello waiting. */
static Step give_way(Session *session, const Engine *next)
{
    const Door *door = session->engine_state;

    if (!next)
        return STEP_FAILED;
    wire_unread(session->wire, door->greeter.record);
    door_free(session);
    session->engine = next;
    return next->start(session) ? next->step(session) : STEP_FAILED;
}

static ssize_t push_cookie(gnutls_transport_ptr_t wire, const void *data, size_t size)
{
    wire_write(wire, data, size);
    return (ssize_t)size;
}

/* DTLS 1.2: whether the ClientHello returns our cookie. If not, it is answered with one. */
static bool check_cookie(Session *session, Door *door)
{
    GByteArray *record = door->greeter.record;
    struct in6_addr *peer = &session->terms.peer.ip;
    gnutls_dtls_prestate_st echo = { 0 };
    Cookie cookie = { 0 };
    gnutls_datum_t key = datum_view(cookie.bytes, sizeof(cookie.bytes));

    /* GnuTLS makes its own cookie, under ours as the key. The newest is left in it. */
    for (unsigned age = COOKIE_PERIODS; age-- > 0;) {
        cookie = cookie_make(&session->terms, age);
        if (gnutls_dtls_cookie_verify(&key, peer, sizeof(*peer), record->data, record->len,
                                      &session->after_cookie) == 0)
            return true;
    }
    /* RFC 6347, section 4.2.1: the answer repeats the record's number, of which GnuTLS takes one
     * byte. */
    echo.record_seq = record->data[DTLS_HEADER_SIZE - 3];
    gnutls_dtls_cookie_send(&key, peer, sizeof(*peer), &echo, session->wire, push_cookie);
    door->sent_cookie = true;
    return false;
}

static Step refuse_version(Session *session, Door *door, const char *why)
{
    door->wrong_version = true;
    session_failf(session, CAUSE_NO_COMMON_ALGORITHM, "%s in [%s]", why, session->profile->section);
    return STEP_FAILED;
}

static Step door_step(Session *session)
{
    const Profile *profile = session->profile;
    Door *door = session->engine_state;

    while (greeter_next(&door->greeter, session)) {
        const Hello *hello = &door->greeter.hello;

        if (hello->offers_tls13 && profile->dtls_version == DTLS_1_3)
            return give_way(session, engine_for_13(session));
        if (profile->dtls_min_version == DTLS_1_3)
            return refuse_version(session, door,
                                  profile->dtls_version == DTLS_1_3
                                      ? "the client lacks DTLS 1.3, the dtls.min_version"
                                      : "dtls.min_version is above dtls.version");
        if (hello->offers_tls13 && !hello->offers_dtls12)
            return refuse_version(session, door,
                                  "the client speaks only DTLS 1.3, and dtls.version is 1.2");
        session->cookie_returned = check_cookie(session, door);
        if (session->cookie_returned)
            return session->terms.listener == LISTENER_GREET ? STEP_READ
                                                             : give_way(session, &engine_gnutls);
    }
    return session->error ? STEP_FAILED : STEP_READ;
}

static void door_send_alert(Session *session, gnutls_alert_description_t alert)
{
    const Door *door = session->engine_state;

    dtls_send_plain_alert(session, door->wrong_version ? GNUTLS_A_PROTOCOL_VERSION : alert);
}

static const char *door_progress(const Session *session)
{
    const Door *door = session->engine_state;
    const char *silence = dtls_silence(session);

    if (silence)
        return silence;
    return door->sent_cookie ? PROGRESS_NO_COOKIE : "the client sent no whole ClientHello";
}

static const Engine engine_door = { .start = door_start,
                                    .step = door_step,
                                    .send_alert = door_send_alert,
                                    .progress = door_progress,
                                    .free = door_free };

const Engine *dtls_first_engine(Session *session)
{
    if (session->terms.role == ROLE_SERVER)
        return &engine_door;
    return session->profile->dtls_version == DTLS_1_3 ? engine_for_13(session) : &engine_gnutls;
}
