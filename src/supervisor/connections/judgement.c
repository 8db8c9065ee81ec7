// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/connections/judgement.h"

#include "base/text.h"
#include "policy/decide.h"

#include <errno.h>

const char *judgement_allow_list(const Config *config, const Connection *connection)
{
    Terms terms = connection_terms(connection);
    const Profile *profile = decide_allowing(config_profile(config, &terms));

    return profile->allow ? g_intern_string(profile->section) : NULL;
}

void judgement_ask(Child *worker, Lookups *lookups, const Connection *connection,
                   bool spares_unlisted)
{
    const Description *party = &connection->party->is;
    const Answer *answer = lookups_known(lookups, &connection->ocsp);
    g_autoptr(GByteArray) tail = g_byte_array_new();
    RecheckBody body = {
        .cookie = connection->link.cookie,
        .terms = connection_terms(connection),
        .spares_unlisted = spares_unlisted,
        .by_dane = party->by_dane,
        .stapled_until = connection->stapled_until,
        .ocsp_is_known = answer != NULL,
    };

    TEXT_SET(body.alpn, party->text[PARTY_ALPN]);
    TEXT_SET(body.suite, party->text[PARTY_SUITE]);
    TEXT_SET(body.group, party->text[PARTY_GROUP]);
    if (party->mode == MODE_PSK)
        TEXT_SET(body.psk_identity, party->text[PARTY_IDENTITY]);
    g_byte_array_append(tail, party->chain.data, (unsigned)party->chain.size);
    if (answer && answer->data) {
        body.ocsp_size = (uint32_t)g_bytes_get_size(answer->data);
        g_byte_array_append(tail, g_bytes_get_data(answer->data, NULL), body.ocsp_size);
    }
    if (answer && answer->error)
        TEXT_SET(body.ocsp_failure, answer->error->message);
    child_send(worker, &(Message){ MESSAGE_RECHECK, &body, tail->data, tail->len, -1 });
}

/* A file that does not load, or trouble of our own, says nothing against the peer. */
static bool is_against_peer(Cause cause)
{
    return cause_info(cause)->status == EACCES && cause != CAUSE_NO_CREDENTIALS;
}

JudgementBody *judgement_read(const Message *message, uint64_t cookie)
{
    JudgementBody *judgement = message->body;

    if (message->type != MESSAGE_JUDGEMENT || judgement->cookie != cookie ||
        judgement->cause >= N_CAUSES || (judgement->banned && !is_against_peer(judgement->cause)))
        return NULL;
    TEXT_TERMINATE(judgement->detail);
    certificate_id_terminate(&judgement->certificate);
    return judgement;
}

/* A cause of CAUSE_POLICY_DENIED that is no ban was spared, and close_flagged leaves it so. */
bool judgement_closes(const Config *config, const JudgementBody *judgement)
{
    return judgement->banned || (config->close_flagged && is_against_peer(judgement->cause) &&
                                 judgement->cause != CAUSE_POLICY_DENIED);
}
