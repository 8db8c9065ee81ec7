// SPDX-License-Identifier: GPL-2.0-or-later
/* Verifies the chain once more, so that only a CA that we trust can choose where we connect to. */
#include "fetch/ocsp_query.h"

#include "fetch/http.h"
#include "verify/ocsp.h"
#include "verify/path.h"

#include <string.h>

#define TIMEOUT_S 10

/* A CA's responder may hear of a new certificate a little late. */
#define UNKNOWN_REUSE_S 10

static OcspCheck *check_for(const Snapshot *snapshot, const Profile *profile,
                            const LookupBody *lookup, Cursor chain, GError **error)
{
    g_autoptr(Peer) peer = peer_unpack(chain, error);
    g_autoptr(Path) path = peer ? path_find(snapshot, profile, peer, time(NULL)) : NULL;
    g_autoptr(OcspCheck) check = NULL;
    OcspSubject subject;

    if (!peer)
        return NULL;
    if (profile->ocsp == OCSP_OFF || path->fault || path->certificates->len < 2)
        return fail_null(error, CAUSE_OCSP_UNAVAILABLE,
                         "[%s] calls for no OCSP query about certificate \"%s\"", profile->section,
                         peer->subject);
    check = ocsp_check_new(path->certificates->pdata[0], path->certificates->pdata[1]);
    subject = ocsp_check_subject(check, profile);
    if (!subject.has_responder || memcmp(&subject, &lookup->ocsp, sizeof(subject)) != 0)
        return fail_null(error, CAUSE_OCSP_UNAVAILABLE, "the query does not fit certificate \"%s\"",
                         peer->subject);
    return g_steal_pointer(&check);
}

/* Asking again at half of its remaining time leaves the other half for retries. */
static void describe(const OcspCheck *check, AnswerBody *answer)
{
    answer->validity = check->validity;
    answer->reuse_s = MAX((check->validity.until - time(NULL)) / 2, 1);
    if (check->status == V_OCSP_CERTSTATUS_GOOD) {
        answer->status = ANSWER_GOOD;
    } else if (check->status == V_OCSP_CERTSTATUS_REVOKED) {
        answer->status = ANSWER_REVOKED;
        answer->reuse_s = MAX(answer->reuse_s, UNKNOWN_REUSE_S);
    } else {
        answer->status = ANSWER_UNKNOWN;
        answer->reuse_s = MIN(answer->reuse_s, UNKNOWN_REUSE_S);
    }
}

GBytes *ocsp_query(const Snapshot *snapshot, const LookupBody *lookup, Cursor chain,
                   AnswerBody *answer, GError **error)
{
    const Profile *profile = config_profile(snapshot->config, &lookup->params);
    g_autoptr(OcspCheck) check = check_for(snapshot, profile, lookup, chain, error);
    g_autofree char *url = check ? ocsp_check_url(check, profile) : NULL;
    g_autoptr(GBytes) query = check ? ocsp_check_request(check) : NULL;
    const HttpRequest request = { url,       LOOKUP_MAX_BYTES,
                                  TIMEOUT_S, "application/ocsp-request",
                                  query,     0 };
    HttpResponse response = { 0 };

    if (!check)
        return NULL;
    if (!http_fetch(&request, &response, error) ||
        !ocsp_check_add(check, snapshot, cursor_of_bytes(response.body), error)) {
        g_prefix_error(error, "%s: ", url);
        g_clear_pointer(&response.body, g_bytes_unref);
        return NULL;
    }
    describe(check, answer);
    return response.body;
}
