// SPDX-License-Identifier: GPL-2.0-or-later
#include "tunnel/explain.h"

#include "ctl/daemon.h"

#include <errno.h>

/* These are the errors that do not come from a handshake. */
static const struct {
    uint32_t errnum;
    const char *text;
} reasons[] = {
    { ESRCH, "tlshd is not running, or does not serve this network namespace" },
    { EAGAIN, "too many handshakes are waiting for tlshd" },
    { EPERM,
      "the other end trusts our certificate, but does not have its subject as a peer; \"kdtls-tunnel show\" there prints the subject" },
    { ECONNRESET, "the other end closed the session" },
    { ECONNABORTED, "tlshd closed the session; \"journalctl -u tlshd\" says why" },
    { ETIME, "the other end stopped answering" },
    { EKEYEXPIRED, "the session was not renewed in time" },
    { ESHUTDOWN, "the program closed its socket" },
    { ENONET, "the network namespace where the tunnel was made is gone" },
    { ENETUNREACH, "there is no route to the other end" },
};

/* Returns the daemon's recent failures. It is asked once, however many peers there are. */
static const GPtrArray *daemon_failures(void)
{
    static GPtrArray *failures;

    if (!failures) {
        g_autoptr(GVariant) status = daemon_ask(CONTROL_STATUS, NULL, NULL);

        failures = status ? reply_list(status, "failures") : g_ptr_array_new();
    }
    return failures;
}

/* Returns the last failure with the server @peer or, if that is NULL, with any client. */
static GVariant *find_failure(const PeerState *peer)
{
    const GPtrArray *failures = daemon_failures();
    GVariant *last = NULL;

    for (unsigned i = 0; i < failures->len; i++) {
        GVariant *failure = failures->pdata[i];

        if (g_strcmp0(reply_text(failure, "role"), peer ? "client" : "server") != 0)
            continue;
        if (peer && (g_strcmp0(reply_text(failure, "peer_name"), peer->name) != 0 ||
                     reply_number(failure, "peer_port") != peer->endpoint.port))
            continue;
        if (!last || reply_number(failure, "time") > reply_number(last, "time"))
            last = failure;
    }
    return last;
}

static char *explain(uint32_t errnum, const PeerState *peer)
{
    const char *remedy;
    GVariant *failure;

    if (!errnum)
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(reasons); i++) {
        if (reasons[i].errnum == errnum)
            return g_strdup(reasons[i].text);
    }
    failure = find_failure(peer);
    if (!failure)
        return g_strdup_printf("the handshake failed (%s); \"journalctl -u tlshd\" says why",
                               g_strerror((int)errnum));
    remedy = reply_text(failure, "remedy");
    return g_strdup_printf("the handshake with %s failed [%s]: %s%s%s", reply_text(failure, "peer"),
                           reply_text(failure, "cause"), reply_text(failure, "detail"),
                           remedy ? ". " : "", remedy ? remedy : "");
}

char *explain_peer(const PeerState *peer)
{
    return explain(peer->error, peer);
}

char *explain_listener(const TunnelState *state)
{
    return explain(state->error, NULL);
}
