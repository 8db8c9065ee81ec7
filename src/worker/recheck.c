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
    judgement->banned = verdict_ban(verdict) != NULL;
    set_cause(judgement, judgement->banned ? verdict_ban(verdict) : verdict_error(verdict));
    if (!verdict_error(verdict) &&
        !ciphers_still_allow(verdict->profile, body->suite, body->group, &error))
        set_cause(judgement, error);
    judgement->expires = verdict->validity.until;
    judgement->notice = validity_notice(verdict->validity);
}

void recheck_answer(const Snapshot *snapshot, const Message *message)
{
    JudgementBody judgement;

    judge(snapshot, message, &judgement);
    startup_send(&(Message){ .type = MESSAGE_JUDGEMENT, .body = &judgement });
}
