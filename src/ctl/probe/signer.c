// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/probe/signer.h"

#include "base/fd.h"
#include "base/loop.h"
#include "creds/private_key.h"
#include "ipc/ask.h"
#include "sandbox/sandbox.h"
#include "signer/pkcs11.h"
#include "tls/session/system_priority.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

bool probe_confine(GError **error)
{
    SetupBody setup = { .change_user = geteuid() == 0, .uid = NOBODY, .gid = NOBODY };

    system_priority_load();
    return sandbox_enter(SANDBOX_PROBE, &setup, error);
}

/* Returns NULL unless the probe may show that identity. */
static Credential *identity_of(const Probe *probe, IdentityKind kind)
{
    const Profile *profile = config_profile(probe->snapshot->config, &probe->params);

    if (probe->params.mode == MODE_X509 && kind < N_IDENTITIES)
        return snapshot_credential(probe->snapshot, profile, SLOT_IDENTITY + kind);
    return NULL;
}

static TokenIdentity *token_request_of(const Probe *probe, IdentityKind kind)
{
    return identity_of(probe, kind) ? identity_of(probe, kind)->asked : NULL;
}

static void reply(int socket, const Secret *result, const GError *error)
{
    ReplyBody body;
    Message message = message_reply(&body, 0, result, error);

    if (message_send(socket, &message, 0) < 0)
        _exit(EXIT_FAILURE);
}

static Pkcs11Identity *open_on_token(int socket, const TokenIdentity *asked)
{
    g_autoptr(GError) error = NULL;
    Pkcs11Identity *opened = pkcs11_open(&asked->spec, asked->given, &error);
    GVariant *chain = opened ? pkcs11_chain(opened) : NULL;
    g_autoptr(Secret) bytes =
        chain ? secret_new(g_variant_get_data(chain), g_variant_get_size(chain)) : NULL;

    reply(socket, bytes, error);
    return opened;
}

static Secret *sign(const Credential *identity, Pkcs11Identity *opened, const Message *call,
                    GError **error)
{
    SignHow how = ((const SignCallBody *)call->body)->how;
    gnutls_sign_algorithm_t algorithm = (gnutls_sign_algorithm_t)how.algorithm;
    gnutls_datum_t data = datum_view(call->tail, call->tail_size);
    g_autoptr(EVP_PKEY) key = NULL;

    if (opened && *identity->asked->spec.key)
        return pkcs11_sign(opened, algorithm, how.is_hash, &data, error);
    if (!identity || !identity->key)
        _exit(EXIT_FAILURE);
    key = private_key_import(identity->key->data, identity->key->size, error);
    return key ? private_key_sign(key, algorithm, how.is_hash, &data, error) : NULL;
}

static void sign_once(const Probe *probe, Pkcs11Identity **opened, int socket)
{
    g_autoptr(Secret) signature = NULL;
    g_autoptr(GError) error = NULL;
    static Inbox inbox;
    Message call;
    uint32_t kind;

    if (message_receive(socket, &inbox, &call, 0) < 0 || call.type != MESSAGE_SIGN_CALL)
        return;
    kind = ((const SignCallBody *)call.body)->identity_kind;
    if (kind >= N_IDENTITIES)
        return;
    signature = sign(identity_of(probe, kind), opened[kind], &call, &error);
    reply(socket, signature, error);
}

/* As the daemon would with a token's answer: the next snapshot takes it in. */
static void take_answer(Probe *probe, IdentityKind kind, GVariant *chain, const GError *error)
{
    token_identity_answer(token_request_of(probe, kind), chain, error);
    stamps_expire(identity_of(probe, kind)->stamps);
}

static void reload(Probe *probe)
{
    g_autoptr(GPtrArray) problems = problems_new();
    g_autoptr(Snapshot) previous = probe->snapshot;

    probe->snapshot = snapshot_load(probe->config_path, previous, LOAD_AUTOMATIC, problems);
}

/* A module may find its token by a variable that only the unit sets. The user's own ones win. */
static void adopt_environment(void)
{
    g_auto(GStrv) environment = ask_environment();

    for (char **entry = environment; entry && *entry; entry++) {
        g_auto(GStrv) parts = g_strsplit(*entry, "=", 2);

        if (parts[0] && parts[1])
            g_setenv(parts[0], parts[1], false);
    }
}

G_GNUC_NORETURN static void run_signer(Probe *probe, int socket)
{
    Pkcs11Identity *opened[N_IDENTITIES] = { NULL };
    bool with_token = false;

    /* Once confined, the probe cannot end a signer that hangs. */
    alarm((unsigned)(N_STAGES * probe->timeout_us / SEC));
    close(probe->fd);
    close(STDOUT_FILENO);
    if (token_request_of(probe, IDENTITY_CLASSICAL) ||
        token_request_of(probe, IDENTITY_POST_QUANTUM))
        adopt_environment();
    for (IdentityKind kind = 0; kind < N_IDENTITIES; kind++) {
        if (token_request_of(probe, kind))
            opened[kind] = open_on_token(socket, token_request_of(probe, kind));
        if (opened[kind])
            take_answer(probe, kind, pkcs11_chain(opened[kind]), NULL);
        with_token |= opened[kind] != NULL;
    }
    if (with_token)
        reload(probe);
    if (with_token || probe_confine(NULL))
        sign_once(probe, opened, socket);
    _exit(EXIT_SUCCESS);
}

static Secret *await_reply(const Probe *probe, GError **error)
{
    struct pollfd signer = { .fd = probe->signer, .events = POLLIN };
    static Inbox inbox;
    Message message;

    if (poll(&signer, 1, (int)(probe->timeout_us / MSEC)) <= 0)
        g_set_error_literal(error, CAUSE_ERROR, CAUSE_TOKEN_UNAVAILABLE,
                            "the token does not answer");
    else if (message_receive(probe->signer, &inbox, &message, 0) < 0 ||
             message.type != MESSAGE_REPLY)
        g_set_error_literal(error, CAUSE_ERROR, CAUSE_CHILD_DIED, "the probe's signer ended");
    else
        return message_reply_result(&message, error);
    return NULL;
}

static Secret *ask_signature(void *owner, IdentityRef identity, gnutls_sign_algorithm_t algorithm,
                             bool is_hash, const gnutls_datum_t *data, GError **error)
{
    const Probe *probe = owner;
    SignCallBody body = { .identity_kind = identity.kind, .how = { algorithm, is_hash } };
    Message call = {
        .type = MESSAGE_SIGN_CALL, .body = &body, .tail = data->data, .tail_size = data->size
    };
    int result = message_send(probe->signer, &call, 0);

    if (result == 0)
        return await_reply(probe, error);
    cause_set_errno(error, -result, "cannot reach the probe's signer");
    return NULL;
}

static void look_up(void *owner, const OcspSubject *subject, bool has_staple)
{
    const Probe *probe = owner;
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) answer = NULL;

    if (!has_staple)
        answer = lookup_client_ask(&probe->lookups, &probe->params, subject, probe->session->peer,
                                   probe->params.deadline_us, &error);
    session_take_answer(probe->session, answer ? cursor_of_bytes(answer) : (Cursor){ 0 }, error);
}

const SessionHooks probe_hooks = { .sign = ask_signature, .look_up = look_up };

static void hear_tokens(Probe *probe)
{
    bool heard = false;

    for (IdentityKind kind = 0; kind < N_IDENTITIES; kind++) {
        g_autoptr(GVariant) chain = NULL;
        g_autoptr(Secret) bytes = NULL;
        g_autoptr(GError) error = NULL;

        if (!token_request_of(probe, kind))
            continue;
        bytes = await_reply(probe, &error);
        chain = bytes ? chain_of_bytes(bytes->data, bytes->size) : NULL;
        take_answer(probe, kind, chain, error);
        heard = true;
    }
    if (heard)
        reload(probe);
}

bool probe_part_with_keys(Probe *probe, GError **error)
{
    g_autoptr(GBytes) exported = NULL;
    int pair[2];
    pid_t pid;

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno(error, errno, "cannot start a signer");
    probe->signer = pair[0];
    pid = probe->params.mode == MODE_X509 ? fork() : 1;
    if (pid == 0) {
        close(pair[0]);
        run_signer(probe, pair[1]);
    }
    if (pid < 0)
        cause_set_errno(error, errno, "cannot start a signer");
    close(pair[1]);
    if (pid < 0)
        return false;
    hear_tokens(probe);
    exported = snapshot_export(probe->snapshot);
    snapshot_unref(probe->snapshot);
    probe->snapshot = snapshot_import(exported, NULL);
    return true;
}
