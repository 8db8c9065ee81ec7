// SPDX-License-Identifier: GPL-2.0-or-later
#include "tls/judge.h"

#include <string.h>

const char *check_name(Check check)
{
    static const char *const names[N_CHECKS] = {
        [CHECK_CERTIFICATE] = "certificate",
        [CHECK_CHAIN] = "chain",
        [CHECK_REVOCATION] = "revocation",
        [CHECK_DATES] = "dates",
        [CHECK_PURPOSE] = "purpose",
        [CHECK_NAME] = "name",
        [CHECK_PIN] = "pin",
        [CHECK_ADDRESS] = "address",
        [CHECK_ALPN] = "alpn",
        [CHECK_RULES] = "rules",
    };

    return names[check];
}

char *judge_expected_name(const Profile *profile, const Terms *terms)
{
    const char *name = profile->name ? profile->name : terms->peer_name;
    Address address = terms->peer;

    if (!*name || address_parse(&address, name))
        return g_strdup(address_host(&address).text);
    return g_strndup(name, strlen(name) - g_str_has_suffix(name, "."));
}

/* No request names its protocol. In the kernel's tree, PSK means NVMe, and all else sunrpc. */
const char *judge_alpn(const Profile *profile, const Terms *terms)
{
    if (profile->alpn)
        return *profile->alpn ? profile->alpn : NULL;
    return terms->mode == MODE_PSK ? NULL : "sunrpc";
}

/* Where @check puts its failure. */
static GError **begin(Verdict *verdict, Check check)
{
    verdict->applies[check] = true;
    return &verdict->failure[check];
}

static bool check_presence(const Profile *profile, const Peer *peer, GError **error)
{
    if (peer)
        return true;
    if (profile->role == ROLE_CLIENT)
        return fail(error, CAUSE_CERT_INVALID, "the server showed no certificate");
    return fail(error, CAUSE_CERT_REQUIRED, "the client showed no certificate, and [%s] needs one",
                profile->section);
}

static void check_chain(Verdict *verdict, const Snapshot *snapshot, const Peer *peer)
{
    ChainFaults faults = verify_chain(peer, snapshot, verdict->profile);

    *begin(verdict, CHECK_CHAIN) = faults.path;
    *begin(verdict, CHECK_DATES) = faults.dates;
    if (verdict->profile->crl)
        *begin(verdict, CHECK_REVOCATION) = faults.revocation;
    /* GnuTLS does not look at the purposes of a chain that leads nowhere. */
    if (!faults.path)
        *begin(verdict, CHECK_PURPOSE) = faults.purpose;
}

static void check_certificate(Verdict *verdict, const Snapshot *snapshot, const Terms *terms,
                              const Peer *peer)
{
    const Profile *profile = verdict->profile;

    check_chain(verdict, snapshot, peer);
    if (terms->role == ROLE_CLIENT) {
        g_autofree char *name = judge_expected_name(profile, terms);

        verify_name(peer, name, begin(verdict, CHECK_NAME));
    }
}

Verdict *judge_peer(const Snapshot *snapshot, const Terms *terms, const Evidence *evidence)
{
    Verdict *verdict = g_new0(Verdict, 1);
    const Profile *profile = verdict->profile = config_profile(snapshot->config, terms);

    /* Where none is required the client gets no peer id, and the export's xprtsec= decides. */
    if (terms->mode != MODE_PSK && (terms->role == ROLE_CLIENT || profile->require_certificate))
        check_presence(profile, evidence->peer, begin(verdict, CHECK_CERTIFICATE));
    if (evidence->peer)
        check_certificate(verdict, snapshot, terms, evidence->peer);
    verdict->tags = g_new0(char *, 1);
    return verdict;
}

void verdict_free(Verdict *verdict)
{
    for (Check check = 0; check < N_CHECKS; check++)
        g_clear_error(&verdict->failure[check]);
    g_strfreev(verdict->tags);
    g_free(verdict);
}

const GError *verdict_error(const Verdict *verdict)
{
    for (Check check = 0; check < N_CHECKS; check++) {
        if (verdict->failure[check])
            return verdict->failure[check];
    }
    return NULL;
}

const GError *verdict_ban(const Verdict *verdict)
{
    if (cause_of(verdict->failure[CHECK_REVOCATION]) == CAUSE_CERT_REVOKED)
        return verdict->failure[CHECK_REVOCATION];
    if (cause_of(verdict->failure[CHECK_RULES]) == CAUSE_POLICY_DENIED)
        return verdict->failure[CHECK_RULES];
    return NULL;
}
