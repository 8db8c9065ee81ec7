// SPDX-License-Identifier: GPL-2.0-or-later
/* From a stored connection to the evidence for the judge, and from its verdict to a reply. */
#include "worker/recheck.h"

#include "base/text.h"
#include "sandbox/startup.h"
#include "tls/ciphers.h"
#include "verify/judge.h"

static void set_cause(JudgementBody *judgement, const GError *error)
{
    judgement->cause = cause_of(error);
    TEXT_SET(judgement->detail, error ? error->message : NULL);
}

/* A ban is named before any other fault, and an allow list that spares the peer after them all. */
static void sentence(const Verdict *verdict, const RecheckBody *body, JudgementBody *judgement)
{
    const GError *spared =
        body->spares_unlisted && verdict->is_unlisted ? verdict->failure[CHECK_RULES] : NULL;
    const GError *ban = verdict_ban(verdict), *fault = verdict_error(verdict);
    g_autoptr(GError) error = NULL;

    judgement->is_listed = !verdict->failure[CHECK_RULES];
    judgement->banned = ban != NULL && ban != spared;
    if (judgement->banned) {
        set_cause(judgement, ban);
    } else if (fault != spared) {
        set_cause(judgement, fault);
    } else {
        if (ciphers_still_allow(verdict->profile, body->suite, body->group, &error) && spared)
            g_set_error(&error, CAUSE_ERROR, CAUSE_POLICY_DENIED,
                        "these allow rules are new, so only a reload closes it: %s",
                        spared->message);
        set_cause(judgement, error);
    }
}

static void judge(const Snapshot *snapshot, const Message *message, JudgementBody *judgement)
{
    const RecheckBody *body = message->body;
    Evidence evidence = { .psk_identity = body->psk_identity, .alpn = body->alpn };
    g_autoptr(Verdict) verdict = NULL;
    g_autoptr(GError) error = NULL;
    g_autoptr(Peer) peer = NULL;

    *judgement = (JudgementBody){ .cookie = body->cookie };
    if (message->tail_size > 0)
        peer = peer_unpack((Cursor){ message->tail, message->tail_size }, &error);
    evidence.peer = peer;
    if (error) {
        set_cause(judgement, error);
        return;
    }
    if (peer)
        peer_identify(peer, &judgement->certificate);
    verdict = judge_peer(snapshot, &body->terms, &evidence);
    judgement->issuers = verdict->issuers;
    sentence(verdict, body, judgement);
    judgement->expires = verdict->validity.until;
    judgement->notice = validity_notice(verdict->validity);
}

void recheck_answer(const Snapshot *snapshot, const Message *message)
{
    JudgementBody judgement;

    judge(snapshot, message, &judgement);
    startup_send(&(Message){ .type = MESSAGE_JUDGEMENT, .body = &judgement });
}
