// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A client's settings choose its engine. A server's engine depends on the ClientHello, so a server
 * starts with an engine that only reads that, and chooses the version.
 */
#include "tls/dtls_engines.h"

#include "tls/gnutls/engine.h"
#include "tls/session/dtls.h"
#include "tls/session/failure.h"
#include "tls/session/hello_reader.h"
#include "tls/wire/cookie.h"

#include <gnutls/crypto.h>

#if HAVE_DTLS13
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
    HelloReader reader;
    bool sent_cookie;
    bool wrong_version;
} VersionChooser;

static bool chooser_start(Session *session)
{
    session->engine_state = g_new0(VersionChooser, 1);
    return true;
}

static void chooser_free(Session *session)
{
    VersionChooser *chooser = session->engine_state;

    hello_reader_clear(&chooser->reader);
    g_free(chooser);
}

/* The next engine finds the ClientHello waiting. */
static Step give_way(Session *session, const Engine *next)
{
    const VersionChooser *chooser = session->engine_state;

    if (!next)
        return STEP_FAILED;
    wire_unread(session->wire, chooser->reader.record);
    chooser_free(session);
    session->engine = next;
    return next->start(session) ? next->step(session) : STEP_FAILED;
}

static ssize_t push_cookie(gnutls_transport_ptr_t wire, const void *data, size_t size)
{
    wire_write(wire, data, size);
    return (ssize_t)size;
}

/* For DTLS 1.2, returns whether the ClientHello has our cookie. If not, it is answered with one. */
static bool check_cookie(Session *session, VersionChooser *chooser)
{
    GByteArray *record = chooser->reader.record;
    struct in6_addr *peer = &session->params.peer.ip;
    gnutls_dtls_prestate_st echo = { 0 };
    Cookie cookie = { 0 };
    gnutls_datum_t key = datum_view(cookie.bytes, sizeof(cookie.bytes));

    /* GnuTLS makes its own cookie, under ours as the key. The newest is left in it. */
    for (unsigned age = COOKIE_PERIODS; age-- > 0;) {
        memcpy(key.data, cookie_make(&session->params, age).bytes, key.size);
        if (gnutls_dtls_cookie_verify(&key, peer, sizeof(*peer), record->data, record->len,
                                      &session->after_cookie) == 0)
            return true;
    }
    /* RFC 6347, section 4.2.1: the answer repeats the record's number, of which GnuTLS takes one
     * byte. */
    echo.record_seq = record->data[DTLS_HEADER_SIZE - 3];
    gnutls_dtls_cookie_send(&key, peer, sizeof(*peer), &echo, session->wire, push_cookie);
    chooser->sent_cookie = true;
    return false;
}

static Step refuse_version(Session *session, VersionChooser *chooser, const char *why)
{
    chooser->wrong_version = true;
    session_failf(session, CAUSE_NO_COMMON_ALGORITHM, "%s in [%s]", why, session->profile->section);
    return STEP_FAILED;
}

static Step chooser_step(Session *session)
{
    const Profile *profile = session->profile;
    VersionChooser *chooser = session->engine_state;

    while (hello_reader_next(&chooser->reader, session)) {
        const Hello *hello = &chooser->reader.hello;

        if (hello->offers_tls13 && profile->dtls_version == DTLS_1_3)
            return give_way(session, engine_for_13(session));
        if (profile->dtls_min_version == DTLS_1_3)
            return refuse_version(
                session, chooser,
                profile->dtls_version == DTLS_1_3
                    ? "the client does not offer DTLS 1.3, which dtls.min_version requires"
                    : "dtls.min_version is above dtls.version");
        if (hello->offers_tls13 && !hello->offers_dtls12)
            return refuse_version(session, chooser,
                                  "the client speaks only DTLS 1.3, and dtls.version is 1.2");
        session->cookie_returned = check_cookie(session, chooser);
        if (session->cookie_returned) {
            if (session->params.listener == LISTENER_GREET)
                return STEP_READ;
            return give_way(session, &engine_gnutls);
        }
    }
    return session->error ? STEP_FAILED : STEP_READ;
}

static void chooser_send_alert(Session *session, gnutls_alert_description_t alert)
{
    const VersionChooser *chooser = session->engine_state;

    dtls_send_plain_alert(session, chooser->wrong_version ? GNUTLS_A_PROTOCOL_VERSION : alert);
}

static const char *chooser_progress(const Session *session)
{
    const VersionChooser *chooser = session->engine_state;
    const char *silence = dtls_silence(session);

    if (silence)
        return silence;
    return chooser->sent_cookie ? PROGRESS_NO_COOKIE : "the client sent no whole ClientHello";
}

static const Engine engine_chooser = { .start = chooser_start,
                                       .step = chooser_step,
                                       .send_alert = chooser_send_alert,
                                       .progress = chooser_progress,
                                       .free = chooser_free };

const Engine *dtls_first_engine(Session *session)
{
    if (session->params.role == ROLE_SERVER)
        return &engine_chooser;
    return session->profile->dtls_version == DTLS_1_3 ? engine_for_13(session) : &engine_gnutls;
}
