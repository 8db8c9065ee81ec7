// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/calls.h"

#include "base/text.h"
#include "creds/private_key.h"
#include "supervisor/request.h"
#include "supervisor/request_keys.h"
#include "supervisor/signing.h"
#include "supervisor/tokens.h"

/* A peer can offer several identities, and offers them again after a HelloRetryRequest. */
#define MAX_PSK_LOOKUPS 10

static bool refuse(Child *worker, uint64_t call, Cause cause, const char *why)
{
    g_autoptr(GError) error = g_error_new_literal(CAUSE_ERROR, (int)cause, why);

    child_reply(worker, call, NULL, error);
    return true;
}

Material *calls_signing_identity(const Request *request, uint32_t profile_index, uint32_t kind)
{
    const Config *config = request->snapshot->config;
    const Terms *terms = &request->terms;
    const Profile *profile;
    Material *identity;

    if (terms->mode == MODE_PSK || (terms->mode == MODE_UNAUTH && terms->role == ROLE_CLIENT))
        return NULL;
    if (request->own_identity)
        return request->own_identity;
    if (profile_index >= config->profiles->len || kind >= N_IDENTITIES)
        return NULL;
    profile = config->profiles->pdata[profile_index];
    identity = snapshot_material(request->snapshot, profile, SLOT_IDENTITY + kind);
    return config_profile_is_possible(config, terms, profile) && identity && identity->data
               ? identity
               : NULL;
}

bool calls_sign(Child *worker, Request *request, const Message *message)
{
    const SignCallBody *body = message->body;
    Material *identity;

    if (!request)
        return refuse(worker, body->call, CAUSE_TIMEOUT, "the request has ended");
    identity = calls_signing_identity(request, body->profile, body->identity_kind);
    if (!identity || request->signatures++ > 0)
        return false;
    if (identity->token)
        tokens_submit(request->supervisor->tokens, request, identity->token, message);
    else
        signing_submit(request->supervisor->signing, request, identity, message);
    return true;
}

G_STATIC_ASSERT(PRIVATE_KEY_MAX_BYTES <= MESSAGE_MAX_RESULT);

static bool may_be_dtls13(const Request *request)
{
    return HAVE_DTLS13 && request->terms.datagram &&
           config_profile(request->snapshot->config, &request->terms)->dtls_version == DTLS_1_3;
}

bool calls_give_key(Child *worker, Request *request, const Message *message)
{
    const KeyCallBody *body = message->body;
    const Material *identity;

    if (!request)
        return refuse(worker, body->call, CAUSE_TIMEOUT, "the request has ended");
    identity = calls_signing_identity(request, body->profile, body->identity_kind);
    if (!identity || body->identity_kind != IDENTITY_CLASSICAL || !may_be_dtls13(request) ||
        request->signatures++ > 0)
        return false;
    if (identity->token)
        return refuse(worker, body->call, CAUSE_NO_CREDENTIALS,
                      "DTLS 1.3 cannot use a key on a token; set dtls.version=1.2");
    child_reply(worker, body->call, identity->key, NULL);
    return true;
}

bool calls_find_psk(Child *worker, Request *request, const Message *message)
{
    PskCallBody *body = message->body;
    g_autoptr(GError) error = NULL;
    g_autoptr(Secret) psk = NULL;

    if (!request)
        return refuse(worker, body->call, CAUSE_TIMEOUT, "the request has ended");
    if (request->terms.role != ROLE_SERVER || request->terms.mode != MODE_PSK)
        return false;
    if (request->psk_lookups++ >= MAX_PSK_LOOKUPS)
        return refuse(worker, body->call, CAUSE_PSK_UNKNOWN, "the peer offered too many PSKs");
    TEXT_TERMINATE(body->identity);
    psk = request_keys_find_psk(request, body->identity, &error);
    child_reply(worker, body->call, psk, error);
    return true;
}
