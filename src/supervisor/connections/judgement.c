// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/connections/judgement.h"

#include "base/text.h"
#include "policy/decide.h"

#include <errno.h>

static Terms terms_of(const Connection *connection)
{
    const Description *party = &connection->party->is;
    Terms terms = { .role = party->role,
                    .mode = party->mode,
                    .datagram = party->datagram,
                    .peer = connection->link.peer,
                    .local = connection->link.local };

    TEXT_SET(terms.peer_name, party->text[PARTY_PEER_NAME]);
    return terms;
}

const char *judgement_allow_list(const Config *config, const Connection *connection)
{
    Terms terms = terms_of(connection);
    const Profile *profile = decide_allowing(config_profile(config, &terms));

    return profile->allow ? g_intern_string(profile->section) : NULL;
}

void judgement_ask(Child *worker, const Connection *connection, bool spares_unlisted)
{
    const Description *party = &connection->party->is;
    RecheckBody body = {
        .cookie = connection->link.cookie,
        .terms = terms_of(connection),
        .spares_unlisted = spares_unlisted,
    };

    TEXT_SET(body.alpn, party->text[PARTY_ALPN]);
    TEXT_SET(body.suite, party->text[PARTY_SUITE]);
    TEXT_SET(body.group, party->text[PARTY_GROUP]);
    if (party->mode == MODE_PSK)
        TEXT_SET(body.psk_identity, party->text[PARTY_IDENTITY]);
    child_send(worker,
               &(Message){ MESSAGE_RECHECK, &body, party->chain.data, party->chain.size, -1 });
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
