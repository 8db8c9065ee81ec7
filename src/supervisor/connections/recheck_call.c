// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/connections/recheck_call.h"

#include "base/text.h"
#include "policy/decide.h"

#include <errno.h>

const char *recheck_allow_list(const Config *config, const Connection *connection)
{
    HandshakeParams params = connection_params(connection);
    const Profile *profile = decide_allowing(config_profile(config, &params));

    return profile->allow ? g_intern_string(profile->section) : NULL;
}

void recheck_call_send(Child *worker, Lookups *lookups, const Connection *connection,
                       bool spares_unlisted)
{
    const HandshakeInfo *info = &connection->handshake->info;
    const Answer *answer = lookups_known(lookups, &connection->ocsp);
    g_autoptr(GByteArray) tail = g_byte_array_new();
    RecheckBody body = {
        .cookie = connection->ends.cookie,
        .params = connection_params(connection),
        .spares_unlisted = spares_unlisted,
        .by_dane = info->by_dane,
        .stapled_until = connection->stapled_until,
        .ocsp_is_known = answer != NULL,
    };

    TEXT_SET(body.alpn, info->text[SESSION_ALPN]);
    TEXT_SET(body.suite, info->text[SESSION_SUITE]);
    TEXT_SET(body.group, info->text[SESSION_GROUP]);
    if (info->mode == MODE_PSK)
        TEXT_SET(body.psk_identity, info->text[SESSION_IDENTITY]);
    g_byte_array_append(tail, info->chain.data, (unsigned)info->chain.size);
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

RecheckResultBody *recheck_call_read_result(const Message *message, uint64_t cookie)
{
    RecheckResultBody *result = message->body;

    if (message->type != MESSAGE_RECHECK_RESULT || result->cookie != cookie ||
        result->cause >= N_CAUSES || (result->banned && !is_against_peer(result->cause)))
        return NULL;
    TEXT_TERMINATE(result->detail);
    certificate_id_terminate(&result->certificate);
    return result;
}

/*
 * If the cause is CAUSE_POLICY_DENIED and there is no ban, the peer was spared on purpose.
 * close_flagged does not undo that.
 */
bool recheck_result_closes(const Config *config, const RecheckResultBody *result)
{
    return result->banned || (config->close_flagged && is_against_peer(result->cause) &&
                              result->cause != CAUSE_POLICY_DENIED);
}
