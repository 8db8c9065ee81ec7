// SPDX-License-Identifier: GPL-2.0-or-later
#include "check/trial.h"

#include "base/fd.h"
#include "base/text.h"
#include "check/trial_peer.h"
#include "config/parse.h"
#include "ipc/sealed.h"
#include "supervisor/children/child.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>

#define TIMEOUT_US (30 * SEC)

/* A worker may take this long after its deadline to report that it has timed out. */
#define GRACE_US (2 * SEC)

struct TrialRig {
    const Snapshot *checked;
    sd_event *loop;
    Spawner *spawner;
    Child *worker, *signer;
    TrialPeer peer;
    Credential *anchors;
    bool is_broken;

    /* These are of the trial under way. */
    const Trial *trial;
    uint64_t request;
    bool has_result;
    Outcome outcome;
    gnutls_session_t tls;
    int peer_result; /* This is GNUTLS_E_AGAIN until the peer's handshake ends. */
};

static bool pass_to_signer(const TrialRig *rig, const Message *call)
{
    const SignCallBody *asked = call->body;
    SignBody body = { .call = asked->call,
                      .how = asked->how,
                      .data_size = (uint32_t)call->tail_size };
    const Secret *key = rig->trial->identity ? rig->trial->identity->key : NULL;
    g_autoptr(Secret) tail = NULL;

    if (!key)
        return false;
    tail = secret_new(NULL, call->tail_size + key->size);
    memcpy(mempcpy(tail->data, call->tail, call->tail_size), key->data, key->size);
    child_send(rig->signer, &(Message){ MESSAGE_SIGN, &body, tail->data, tail->size, -1 });
    return true;
}

static bool on_worker_message(void *owner, const Message *message)
{
    TrialRig *rig = owner;
    g_autoptr(Secret) psk = NULL;

    if (!rig->trial)
        return false;
    switch (message->type) {
    case MESSAGE_SIGN_CALL:
        return pass_to_signer(rig, message);
    case MESSAGE_PSK_CALL:
        psk = secret_new(rig->peer.psk, sizeof(rig->peer.psk));
        child_reply(rig->worker, ((const PskCallBody *)message->body)->call, psk, NULL);
        return true;
    case MESSAGE_RESULT:
        rig->outcome = ((const ResultBody *)message->body)->outcome;
        rig->has_result = outcome_sanitize(&rig->outcome);
        return rig->has_result;
    default:
        return false;
    }
}

static bool on_signer_message(void *owner, const Message *message)
{
    const TrialRig *rig = owner;
    g_autoptr(Secret) signature = NULL;
    g_autoptr(GError) error = NULL;

    if (message->type != MESSAGE_REPLY)
        return false;
    signature = message_reply_result(message, &error);
    child_reply(rig->worker, ((const ReplyBody *)message->body)->call, signature, error);
    return true;
}

static void on_child_exit(void *rig)
{
    ((TrialRig *)rig)->is_broken = true;
}

static void on_child_started(void *rig, bool ok)
{
    ((TrialRig *)rig)->is_broken |= !ok;
}

static bool start(TrialRig *rig, GError **error)
{
    static const ChildHandlers of_worker = { on_worker_message, on_child_exit };
    static const ChildHandlers of_signer = { on_signer_message, on_child_exit };
    GVariant *index;

    if (!loop_check(sd_event_new(&rig->loop), error))
        return false;
    rig->spawner = spawner_new(rig->loop, on_child_started, rig);
    rig->worker = child_new(rig->spawner, CHILD_WORKER, "trial", &of_worker, rig, error);
    if (rig->worker)
        rig->signer = child_new(rig->spawner, CHILD_KEY_SIGNER, NULL, &of_signer, rig, error);
    if (!rig->signer || !trial_peer_init(&rig->peer, error))
        return false;
    index = anchors_index_one(rig->peer.certificate, error);
    if (index)
        rig->anchors = credential_new_anchors("the trial's trust store", index);
    return index != NULL;
}

TrialRig *trial_rig_new(const Snapshot *checked, GError **error)
{
    g_autoptr(TrialRig) rig = g_new0(TrialRig, 1);
    sigset_t blocked;

    /* An ignored SIGCHLD is inherited, and would leave no child to wait for. */
    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    rig->checked = checked;
    return start(rig, error) ? g_steal_pointer(&rig) : NULL;
}

void trial_rig_free(TrialRig *rig)
{
    child_free(rig->worker);
    child_free(rig->signer);
    spawner_free(rig->spawner);
    sd_event_unref(rig->loop);
    credential_unref(rig->anchors);
    trial_peer_clear(&rig->peer);
    g_free(rig);
}

bool trial_rig_works(const TrialRig *rig)
{
    return !rig->is_broken;
}

static Snapshot *make_snapshot(const TrialRig *rig, const Trial *trial)
{
    g_autofree char *text =
        g_strdup_printf("[authenticate.%s]\n%s", role_name(trial->role), trial->settings);
    g_autoptr(GPtrArray) already_reported = problems_new();
    Snapshot *snapshot = snapshot_new();

    snapshot->config = config_parse_anyway(
        &(ConfigFile){ rig->checked->config->path, text, strlen(text) }, 1, already_reported);
    snapshot->tags = tags_ref(rig->checked->tags);
    snapshot->security_bits = rig->checked->security_bits;
    g_ptr_array_set_size(snapshot->slots, N_ROLES * N_SLOTS);
    g_ptr_array_add(snapshot->credentials, credential_ref(rig->anchors));
    for (Role role = 0; role < N_ROLES; role++)
        snapshot->slots->pdata[role * N_SLOTS + SLOT_ANCHORS] = rig->anchors;
    if (trial->identity) {
        g_ptr_array_add(snapshot->credentials, credential_ref(trial->identity));
        snapshot->slots->pdata[trial->role * N_SLOTS + SLOT_IDENTITY + trial->kind] =
            trial->identity;
    }
    return snapshot;
}

static bool send_job(TrialRig *rig, const Snapshot *snapshot, int fd, uint64_t deadline_us,
                     GError **error)
{
    const Trial *trial = rig->trial;
    g_autoptr(GBytes) exported = snapshot_export(snapshot);
    AUTO_FD int sealed = sealed_create(exported, error);
    JobBody body = { .request = ++rig->request,
                     .params = {
                         .role = trial->role, .mode = trial->mode, .deadline_us = deadline_us } };
    Message job = { .type = MESSAGE_JOB, .body = &body, .fd = fd };

    if (sealed < 0)
        return false;
    if (trial->role == ROLE_CLIENT && trial->mode == MODE_PSK) {
        TEXT_SET(body.psk_identity, TRIAL_PSK_IDENTITY);
        job.tail = rig->peer.psk;
        job.tail_size = sizeof(rig->peer.psk);
    } else if (trial->role == ROLE_CLIENT) {
        TEXT_SET(body.params.peer_name, TRIAL_PEER_NAME);
    }
    child_send(rig->worker, &(Message){ .type = MESSAGE_SNAPSHOT, .fd = sealed });
    child_send(rig->worker, &job);
    return true;
}

/* The sockets have room for a whole handshake, so the peer only ever waits to read. */
static int step_peer(sd_event_source *source, int fd, uint32_t events, void *data)
{
    TrialRig *rig = data;

    rig->peer_result = gnutls_handshake(rig->tls);
    if (rig->peer_result == GNUTLS_E_AGAIN)
        return 0;
    if (rig->peer_result < 0)
        shutdown(fd, SHUT_WR);
    return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

static void await_both_ends(TrialRig *rig, uint64_t limit_us)
{
    while (!rig->is_broken && (!rig->has_result || rig->peer_result == GNUTLS_E_AGAIN)) {
        uint64_t now_us = loop_now_us();

        if (now_us >= limit_us || sd_event_run(rig->loop, limit_us - now_us) < 0)
            rig->is_broken = true;
    }
}

static bool conclude(const TrialRig *rig, GError **error)
{
    Cause cause = rig->outcome.cause;

    if (rig->is_broken)
        return fail(error, CAUSE_CHILD_DIED,
                    "the sandboxed worker or signer ended, or did not answer");
    /* Keys go to the kernel only after all else has succeeded, and a Unix socket takes none. */
    if (cause != CAUSE_NONE && cause != CAUSE_KTLS_FAILED &&
        (cause != CAUSE_PEER_CLOSED || rig->peer_result == 0))
        return fail(error, cause, "%s", rig->outcome.detail);
    return x509_check(rig->peer_result, CAUSE_PEER_REFUSED, "the other end refused it", error);
}

bool trial_run(TrialRig *rig, const Trial *trial, GError **error)
{
    g_autoptr(Snapshot) snapshot = make_snapshot(rig, trial);
    uint64_t deadline_us = loop_now_us() + TIMEOUT_US;
    g_auto(gnutls_session_t) tls = NULL;
    sd_event_source *io = NULL;
    AUTO_FD int near = -1;
    AUTO_FD int far = -1;
    int pair[2];
    bool ok;

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno(error, errno, "cannot make a pair of sockets");
    near = pair[0];
    far = pair[1];
    tls = trial_peer_session(&rig->peer, snapshot->config->profiles->pdata[trial->role],
                             trial->mode, far, error);
    rig->trial = trial;
    rig->tls = tls;
    rig->has_result = false;
    ok = tls && loop_check(sd_event_add_io(rig->loop, &io, far, EPOLLIN, step_peer, rig), error) &&
         send_job(rig, snapshot, near, deadline_us, error);
    if (ok) {
        fd_clear(&near);
        step_peer(io, far, 0, rig);
        await_both_ends(rig, deadline_us + GRACE_US);
    }
    loop_remove(&io);
    rig->trial = NULL;
    rig->tls = NULL;
    return ok && conclude(rig, error);
}
