// SPDX-License-Identifier: GPL-2.0-or-later
/* A client's session against a server's, over a socket pair, as far as their keys. */
#include "../site.h"
#include "creds/private_key.h"
#include "tls/handshake.h"
#include "tls/session/session.h"

#include <sys/socket.h>
#include <unistd.h>

#define IDENTITY "x509.truststore = ca\nx509.certificate = host\nx509.private_key = host\n"

static Context *context;

static Secret *sign(void *owner, IdentityRef identity, gnutls_sign_algorithm_t algorithm,
                    bool is_hash, const gnutls_datum_t *data, GError **error)
{
    const Secret *pkcs8 = (*(Session **)owner)->identity->key;
    g_autoptr(EVP_PKEY) key = private_key_import(pkcs8->data, pkcs8->size, error);

    return private_key_sign(key, algorithm, is_hash, data, error);
}

static Secret *find_psk(void *owner, const char *identity, GError **error)
{
    return secret_new("right", 5);
}

typedef struct {
    Session *session;
    Step step;
    TrafficKeys keys;
} Side;

static void open_side(Side *side, Role role, Mode mode, int fd)
{
    static const SessionHooks hooks = { .sign = sign, .find_psk = find_psk };
    const HandshakeParams params = { role, mode, .peer_name = "host.test",
                                     .deadline_us = UINT64_MAX };

    *side = (Side){ session_new(context, &params, fd, &hooks, (void *)&side->session),
                    .step = STEP_READ };
    side->session->may_resume = true;
    side->session->ticket_key = secret_new(NULL, TICKET_KEY_SIZE);
}

/* With @psk, the client's, a handshake by PSK; else with a certificate on each side. */
static void shake_hands(Side sides[N_ROLES], const char *psk)
{
    int fds[N_ROLES];

    g_assert_no_errno(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
    for (Role role = 0; role < N_ROLES; role++)
        open_side(&sides[role], role, psk ? MODE_PSK : MODE_X509, fds[role]);
    if (psk) {
        sides[ROLE_CLIENT].session->psk = secret_new(psk, strlen(psk));
        strcpy(sides[ROLE_CLIENT].session->outcome.identity, "name");
    }
    /* Three flights and a ticket. */
    for (int turn = 0; turn < 5; turn++) {
        Side *side = &sides[turn % N_ROLES];

        if (side->step == STEP_READ)
            side->step = handshake_step(side->session, &side->keys);
    }
}

static void close_sides(Side sides[N_ROLES])
{
    for (Role role = 0; role < N_ROLES; role++) {
        close(sides[role].session->fd);
        session_free(sides[role].session);
    }
}

static void expect_success(const char *psk, const char *alpn, bool resumed)
{
    Side sides[N_ROLES];

    shake_hands(sides, psk);
    for (Role role = 0; role < N_ROLES; role++) {
        const Outcome *outcome = &sides[role].session->outcome;

        g_assert_no_error(sides[role].session->error);
        g_assert_cmpint(sides[role].step, ==, STEP_DONE);
        g_assert_cmpstr(outcome->alpn, ==, alpn);
        g_assert_cmpstr(outcome->identity, ==, psk ? "name" : "CN=host");
        g_assert_cmpuint(outcome->resumed, ==, resumed);
        g_assert_cmpmem(&sides[role].keys.send, sizeof(TrafficKey), &sides[!role].keys.receive,
                        sizeof(TrafficKey));
    }
    g_assert_cmpstr(sides[ROLE_SERVER].session->outcome.server_name, ==, "host.test");
    close_sides(sides);
}

static void test_certificates_then_ticket(void)
{
    expect_success(NULL, "sunrpc", false);
    expect_success(NULL, "sunrpc", true);
}

static void test_psk(void)
{
    Side sides[N_ROLES];

    expect_success("right", "", false);
    shake_hands(sides, "wrong");
    g_assert_error(sides[ROLE_SERVER].session->error, CAUSE_ERROR, CAUSE_PSK_MISMATCH);
    g_assert_error(sides[ROLE_CLIENT].session->error, CAUSE_ERROR, CAUSE_PEER_REFUSED);
    close_sides(sides);
}

int main(int argc, char **argv)
{
    g_autoptr(GPtrArray) problems = problems_new();
    g_autoptr(Snapshot) snapshot = NULL;
    Issued *ca;
    int status;

    g_test_init(&argc, &argv, NULL);
    site_enter();
    ca = site_issue((Wish){ "CN=CA", .ca = true });
    site_save("ca", ca, NULL);
    site_save("host", site_issue((Wish){ "CN=host", ca, .dns = "host.test" }), NULL);
    site_write("config", "[authenticate]\ntags_directory = .\n"
                         "[authenticate.client]\n" IDENTITY "[authenticate.server]\n" IDENTITY);
    snapshot = snapshot_load("config", NULL, LOAD_REQUESTED, problems);
    context = context_new(snapshot, NULL);
    g_test_add_func("/session/certificates-then-ticket", test_certificates_then_ticket);
    g_test_add_func("/session/psk", test_psk);
    status = g_test_run();
    context_unref(context);
    site_leave();
    return status;
}
