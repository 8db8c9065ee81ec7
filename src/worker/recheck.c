// SPDX-License-Identifier: GPL-2.0-or-later
/* Verifies the peer of a stored connection again, and sends the verdict to the supervisor. */
#include "worker/recheck.h"

#include "base/text.h"
#include "sandbox/startup.h"
#include "tls/session/ciphers.h"
#include "verify/judge.h"

static void set_cause(RecheckResultBody *result, const GError *error)
{
    result->cause = cause_of(error);
    TEXT_SET(result->detail, error ? error->message : NULL);
}

/*
 * Chooses the one cause to report. A ban, which is a revocation or a refusal by the rules, comes
 * first. Any other fault comes next. Last comes an allow list that excludes the peer, but is too
 * new to close its connection.
 */
static void fill_result(const Verdict *verdict, const RecheckBody *body, RecheckResultBody *result)
{
    const GError *spared =
        body->spares_unlisted && verdict->is_unlisted ? verdict->failure[CHECK_RULES] : NULL;
    const GError *ban = verdict_ban(verdict), *fault = verdict_error(verdict);
    g_autoptr(GError) error = NULL;

    result->is_listed = !verdict->failure[CHECK_RULES];
    result->banned = ban != NULL && ban != spared;
    if (result->banned) {
        set_cause(result, ban);
    } else if (fault != spared) {
        set_cause(result, fault);
    } else {
        if (ciphers_still_allow(verdict->profile, body->suite, body->group, &error) && spared)
            g_set_error(
                &error, CAUSE_ERROR, CAUSE_POLICY_DENIED,
                "it stays open until a reload, because the allow rules that refuse it are new: %s",
                spared->message);
        set_cause(result, error);
    }
}

static void judge_by_ocsp(const Snapshot *snapshot, const RecheckBody *body, Cursor response,
                          Verdict *verdict)
{
    g_autoptr(GError) no_response = NULL;

    if (response.size > 0)
        ocsp_check_add(verdict->ocsp, snapshot, response, &no_response);
    if (verdict->ocsp->status != V_OCSP_CERTSTATUS_REVOKED && time(NULL) <= body->stapled_until)
        return;
    if (*body->ocsp_failure) {
        g_clear_error(&no_response);
        no_response = g_error_new_literal(CAUSE_ERROR, CAUSE_OCSP_UNAVAILABLE, body->ocsp_failure);
    }
    verdict_add_ocsp(verdict, no_response);
}

static void judge(const Snapshot *snapshot, const Message *message, RecheckResultBody *result)
{
    const RecheckBody *body = message->body;
    Evidence evidence = { .psk_identity = body->psk_identity,
                          .alpn = body->alpn,
                          .matched_dane = body->by_dane };
    Cursor tail = { message->tail, message->tail_size }, chain = { 0 };
    g_autoptr(Verdict) verdict = NULL;
    g_autoptr(GError) error = NULL;
    g_autoptr(Peer) peer = NULL;

    *result = (RecheckResultBody){ .cookie = body->cookie };
    if (cursor_take(&tail, tail.size - body->ocsp_size, &chain) && chain.size > 0)
        peer = peer_unpack(chain, &error);
    evidence.peer = peer;
    if (error) {
        set_cause(result, error);
        return;
    }
    if (peer)
        peer_identify(peer, &result->certificate);
    verdict = judge_peer(snapshot, &body->params, &evidence);
    result->issuers = verdict->issuers;
    if (verdict->ocsp)
        result->ocsp = ocsp_check_subject(verdict->ocsp, verdict->profile);
    if (verdict->ocsp && (body->ocsp_is_known || !result->ocsp.has_responder))
        judge_by_ocsp(snapshot, body, tail, verdict);
    fill_result(verdict, body, result);
    verdict_get_expiry(verdict, &result->expires, &result->notice);
}

void recheck_answer(const Snapshot *snapshot, const Message *message)
{
    RecheckResultBody result;

    judge(snapshot, message, &result);
    send_to_supervisor(&(Message){ .type = MESSAGE_RECHECK_RESULT, .body = &result });
}
