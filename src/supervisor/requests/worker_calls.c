// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/requests/worker_calls.h"

#include "base/text.h"
#include "creds/private_key.h"
#include "supervisor/requests/request.h"
#include "supervisor/signing/key_signer.h"
#include "supervisor/signing/tokens.h"
#include "verify/dane.h"

/* A peer can offer several identities, and offers them again after a HelloRetryRequest. */
#define MAX_PSK_LOOKUPS 10

/* Returns NULL for a request that has ended meanwhile, or that was never this worker's. */
static Request *held_request(const Supervisor *supervisor, const Worker *worker, uint64_t id)
{
    Request *request = request_find(supervisor, id);

    return request && request->assignment.worker == worker ? request : NULL;
}

/*
 * The on_*() functions return false if the worker broke the protocol. A call that is refused is not
 * such a breach, so this returns true.
 */
static bool refuse(const Worker *worker, uint64_t call, Cause cause, const char *why)
{
    child_refuse(worker_child(worker), call, cause, why);
    return true;
}

static bool on_result(Supervisor *supervisor, const Worker *worker, const Message *message)
{
    ResultBody *body = message->body;
    Request *request = held_request(supervisor, worker, body->request);

    if (!outcome_sanitize(&body->outcome))
        return false;
    return !request || request_take_result(request, message);
}

static bool on_sign_call(Supervisor *supervisor, const Worker *worker, const Message *message)
{
    const SignCallBody *body = message->body;
    Request *request = held_request(supervisor, worker, body->request);
    Credential *identity;

    if (!request)
        return refuse(worker, body->call, CAUSE_TIMEOUT, "the request has ended");
    identity = request_signing_identity(request, body->profile, body->identity_kind);
    if (!identity || request->signatures++ > 0)
        return false;
    request->assignment.awaited_call = body->call;
    if (identity->token)
        tokens_submit(supervisor->tokens, identity->token, message);
    else
        key_signer_submit(supervisor->key_signer, identity, message);
    return true;
}

void worker_calls_deliver_signature(void *owner, uint64_t id, const Secret *signature,
                                    const GError *error)
{
    Request *request = request_find(owner, id);
    Assignment *assignment = request ? &request->assignment : NULL;

    if (!assignment || !assignment->worker)
        return;
    child_reply(worker_child(assignment->worker), assignment->awaited_call, signature, error);
    assignment->awaited_call = 0;
}

static bool on_psk_call(Supervisor *supervisor, const Worker *worker, const Message *message)
{
    PskCallBody *body = message->body;
    Request *request = held_request(supervisor, worker, body->request);
    g_autoptr(GError) error = NULL;
    g_autoptr(Secret) psk = NULL;

    if (!request)
        return refuse(worker, body->call, CAUSE_TIMEOUT, "the request has ended");
    if (request->params.role != ROLE_SERVER || request->params.mode != MODE_PSK ||
        request->params.listener == LISTENER_GREET)
        return false;
    if (request->psk_lookups++ >= MAX_PSK_LOOKUPS)
        return refuse(worker, body->call, CAUSE_PSK_UNKNOWN, "the peer offered too many PSKs");
    TEXT_TERMINATE(body->identity);
    psk = request_keys_find_psk(&request->keys, body->identity, &error);
    child_reply(worker_child(worker), body->call, psk, error);
    return true;
}

static void deliver_answer(void *owner, const Answer *answer)
{
    Request *request = owner;
    AnswerBody body = { .id = request->id,
                        .status = answer->status,
                        .cause = cause_of(answer->error) };
    Cursor data = answer->data ? cursor_of_bytes(answer->data) : (Cursor){ 0 };

    request->has_tlsa |= answer->data && !request->has_looked_up[LOOKUP_OCSP];
    TEXT_SET(body.detail, answer->error ? answer->error->message : NULL);
    child_send(worker_child(request->assignment.worker),
               &(Message){ MESSAGE_ANSWER, &body, data.data, data.size, -1 });
}

static bool may_look_up(const Request *request, uint32_t kind)
{
    const Config *config = request->snapshot->config;

    if (kind >= N_LOOKUP_KINDS || request->has_looked_up[kind] || request->lookup.queue ||
        request->params.listener == LISTENER_GREET)
        return false;
    if (kind == LOOKUP_TLSA)
        return dane_governs(config, &request->params);
    return request->params.mode != MODE_PSK &&
           config_profile(config, &request->params)->ocsp != OCSP_OFF;
}

/* The worker names no URL and no DNS name, so this gives it no way to the network. */
static bool on_lookup_call(Supervisor *supervisor, const Worker *worker, const Message *message)
{
    const LookupCallBody *body = message->body;
    Request *request = held_request(supervisor, worker, body->request);

    if (!request)
        return true;
    if (!may_look_up(request, body->kind))
        return false;
    request->has_looked_up[body->kind] = true;
    request->lookup = (LookupWait){ .done = deliver_answer, .owner = request };
    lookups_ask(supervisor->lookups, &request->params, message, &request->lookup);
    return true;
}

static bool on_message(void *owner, const Worker *worker, const Message *message)
{
    switch (message->type) {
    case MESSAGE_RESULT:
        return on_result(owner, worker, message);
    case MESSAGE_SIGN_CALL:
        return on_sign_call(owner, worker, message);

    case MESSAGE_LOOKUP_CALL:
        return on_lookup_call(owner, worker, message);
    case MESSAGE_PSK_CALL:
        return on_psk_call(owner, worker, message);
    default:
        return false;
    }
}

static void on_lost(void *owner, uint64_t id)
{
    request_fail(request_find(owner, id), CAUSE_CHILD_DIED, "the worker that held it ended");
}

const PoolHandlers worker_calls_handlers = { on_message, on_lost };
