// SPDX-License-Identifier: GPL-2.0-or-later
/* Decides which checks apply to a peer under a profile, and runs each of them into the verdict. */
#include "verify/judge.h"

#include "config/dn.h"
#include "creds/crypto_policy.h"
#include "policy/decide.h"
#include "verify/claims.h"
#include "verify/names.h"
#include "verify/revocation.h"

#include <string.h>
#include <time.h>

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
        [CHECK_DANE] = "dane",
        [CHECK_OCSP] = "ocsp",
    };

    return names[check];
}

char *judge_expected_name(const Profile *profile, const HandshakeParams *params)
{
    const char *name = profile->name ? profile->name : params->peer_name;
    Address address = params->peer;

    if (!*name || address_parse(&address, name))
        return g_strdup(address_host(&address).text);
    return g_strndup(name, strlen(name) - g_str_has_suffix(name, "."));
}

/* No request names its protocol. In the kernel's tree, PSK means NVMe, and all else sunrpc. */
const char *judge_alpn(const Profile *profile, const HandshakeParams *params)
{
    if (profile->alpn)
        return *profile->alpn ? profile->alpn : NULL;
    return params->mode == MODE_PSK ? NULL : "sunrpc";
}

/* Marks @check as one that applies, and returns where it puts its failure. */
static GError **begin(Verdict *verdict, Check check)
{
    verdict->applies[check] = true;
    return &verdict->failure[check];
}

/* Returns the setting that makes a client show a certificate, or NULL. */
static const char *certificate_demand(const Profile *profile)
{
    return profile->require_certificate ? "x509.require_certificate"
           : profile->bind_address      ? "x509.bind_address"
           : decide_pins(profile)       ? "x509.pin"
                                        : NULL;
}

/* If no certificate is required, a client without one gets no peer id, and xprtsec= decides. */
static void check_presence(Verdict *verdict, const HandshakeParams *params, const Peer *peer)
{
    const Profile *profile = verdict->profile;
    GError **error;

    if (profile->role == ROLE_SERVER && !certificate_demand(profile) &&
        !params->program.requires_certificate)
        return;
    error = begin(verdict, CHECK_CERTIFICATE);
    if (!peer && profile->role == ROLE_CLIENT)
        g_set_error(error, CAUSE_ERROR, CAUSE_CERT_INVALID, "the server showed no certificate");
    else if (!peer && !certificate_demand(profile))
        g_set_error(error, CAUSE_ERROR, CAUSE_CERT_REQUIRED,
                    "the client showed no certificate, and the program that listens requires one");
    else if (!peer)
        g_set_error(error, CAUSE_ERROR, CAUSE_CERT_REQUIRED,
                    "the client showed no certificate, and [%s] has %s", profile->section,
                    certificate_demand(profile));
}

static GError *copy_error(const GError *error)
{
    return error ? g_error_copy(error) : NULL;
}

static void check_chain(Verdict *verdict, const Snapshot *snapshot, const Peer *peer,
                        const Path *path, int64_t now)
{
    const Profile *profile = verdict->profile;

    verdict->validity = path->validity;
    *begin(verdict, CHECK_CHAIN) = copy_error(path->fault);
    *begin(verdict, CHECK_DATES) = copy_error(path->dates);
    /* Key usages are checked only if the chain leads to the trust store. */
    if (!path->fault)
        *begin(verdict, CHECK_PURPOSE) = copy_error(path->purpose);
    /* A certificate that is itself an anchor has no issuer that we know. */
    if (profile->ocsp != OCSP_OFF && !path->fault && path->certificates->len > 1)
        verdict->ocsp = ocsp_check_new(path->certificates->pdata[0], path->certificates->pdata[1]);
    if (snapshot_credential(snapshot, profile, SLOT_CRL) || profile->strict_revocation) {
        verdict->issuers = path_issuers(path);
        revocation_check(snapshot, profile, peer, path, now, &verdict->caveat,
                         begin(verdict, CHECK_REVOCATION));
    }
}

/* A server with neither a name nor an address occurs only in tlshdctl verify. */
static char *name_to_check(const Profile *profile, const HandshakeParams *params)
{
    if (params->role == ROLE_SERVER ||
        (!profile->name && !*params->peer_name && !address_is_known(&params->peer)))
        return NULL;
    return judge_expected_name(profile, params);
}

static void check_names(Verdict *verdict, const HandshakeParams *params, const Peer *peer,
                        const Path *path)
{
    const Profile *profile = verdict->profile;
    g_autofree char *name = name_to_check(profile, params);

    if ((!name || names_check_server(peer, path, name, begin(verdict, CHECK_NAME))) &&
        profile->strict_rfc9289)
        names_check_no_wildcard(peer, name, begin(verdict, CHECK_NAME));
    if (profile->bind_address)
        names_check_address(peer, &params->peer, begin(verdict, CHECK_ADDRESS));
}

/* Returns whether DANE decides, so that the trust store has no say. */
static bool check_dane(Verdict *verdict, const Snapshot *snapshot, const HandshakeParams *params,
                       const Evidence *evidence)
{
    const Peer *peer = evidence->peer;
    GError **error = &verdict->failure[CHECK_DANE];

    if (!dane_governs(snapshot->config, params))
        return false;
    if (!evidence->tlsa && !evidence->matched_dane) {
        if (snapshot->config->dane == DANE_REQUIRE)
            g_set_error(
                begin(verdict, CHECK_DANE), CAUSE_ERROR, CAUSE_DANE_REQUIRED,
                "no TLSA record vouches for the server, and [authenticate] has dane = require");
        return false;
    }
    verdict->applies[CHECK_DANE] = verdict->by_dane = true;
    verdict->validity = (Validity){ 0, INT64_MAX };
    if ((!evidence->tlsa || dane_match(evidence->tlsa, peer, error)) &&
        !crypto_policy_check_key(peer->chain->pdata[0], snapshot->security_bits, error))
        g_prefix_error(error, "certificate \"%s\" ", peer->subject);
    return true;
}

void verdict_add_ocsp(Verdict *verdict, const GError *no_response)
{
    ocsp_check_conclude(verdict->ocsp, verdict->profile, no_response, &verdict->caveat,
                        begin(verdict, CHECK_OCSP));
}

void verdict_add_alpn(Verdict *verdict, const HandshakeParams *params, const char *alpn)
{
    const char *wanted = judge_alpn(verdict->profile, params);
    GError **error;

    if (!verdict->profile->strict_rfc9289 || params->mode == MODE_PSK ||
        verdict->applies[CHECK_ALPN])
        return;
    error = begin(verdict, CHECK_ALPN);
    if (!wanted || g_strcmp0(alpn, wanted) != 0)
        g_set_error(
            error, CAUSE_ERROR, CAUSE_ALPN_REQUIRED,
            "the peer did not agree to the ALPN protocol \"%s\", and [%s] has rfc9289.strict",
            wanted ? wanted : "sunrpc", verdict->profile->section);
}

static bool check_pin(const Profile *profile, const Facts *facts, GError **error)
{
    const char *key = NULL;

    for (unsigned i = 0; i < facts->claims->len; i++) {
        const Claim *claim = &g_array_index(facts->claims, Claim, i);

        if (claim->kind != RULE_KEY || claim->deny_only)
            continue;
        if (rules_find(decide_pins(profile), RULE_KEY, claim->value))
            return true;
        if (!key)
            key = claim->value;
    }
    return fail(error, CAUSE_CERT_PIN, "the peer's key, sha256:%s, matches no x509.pin of [%s]",
                key ? key : "unknown", profile->section);
}

/* Returns what the rules, pins and tags can ask about a peer. */
static RuleKinds wanted_kinds(const Snapshot *snapshot, const GPtrArray *profiles)
{
    return decide_kinds(profiles) | (decide_pins(profiles->pdata[0]) ? RULE_BIT(RULE_KEY) : 0) |
           (tags_count(snapshot->tags) ? RULE_BIT(RULE_TAG) : 0);
}

static Facts *gather(const HandshakeParams *params, const Evidence *evidence, const Path *path,
                     Credential *store, RuleKinds wanted)
{
    Facts *facts = facts_new();

    facts_add_text(facts, RULE_ADDRESS, address_host(&params->peer).text, false);
    if (evidence->psk_identity && *evidence->psk_identity)
        facts_add_psk(facts, evidence->psk_identity, params->role == ROLE_SERVER);
    if (evidence->peer)
        claims_add(facts, evidence->peer, path, store->data ? credential_anchors(store) : NULL,
                   wanted);
    return facts;
}

static bool is_text(const char *name)
{
    g_auto(GStrv) attributes = name ? dn_parse_name(name) : NULL;

    return attributes != NULL;
}

static void check_policy(Verdict *verdict, const Snapshot *snapshot, const GPtrArray *profiles,
                         Facts *facts)
{
    verdict->tags = tags_match(snapshot->tags, facts);
    for (char **tag = verdict->tags; *tag; tag++)
        facts_add_text(facts, RULE_TAG, *tag, false);
    /* A filter cannot match a name that is not text, so such a certificate might have any tag. */
    if (facts->has_certificate &&
        (!is_text(facts->fields[FIELD_SUBJECT]) || !is_text(facts->fields[FIELD_ISSUER])))
        facts_add_text(facts, RULE_TAG, NULL, true);
    if (facts->has_certificate && decide_pins(verdict->profile))
        check_pin(verdict->profile, facts, begin(verdict, CHECK_PIN));
    if (decide_has_rules(profiles) && decide_deny(profiles, facts, begin(verdict, CHECK_RULES)))
        verdict->is_unlisted = !decide_allow(profiles, facts, begin(verdict, CHECK_RULES));
}

Verdict *judge_peer(const Snapshot *snapshot, const HandshakeParams *params,
                    const Evidence *evidence)
{
    g_autoptr(GPtrArray) profiles = config_matches(snapshot->config, params);
    int64_t now = evidence->time ? evidence->time : time(NULL);
    g_autoptr(Path) path = NULL;
    RuleKinds wanted = wanted_kinds(snapshot, profiles);
    Verdict *verdict = g_new0(Verdict, 1);

    verdict->profile = profiles->pdata[0];
    if (params->mode != MODE_PSK)
        check_presence(verdict, params, evidence->peer);
    if (evidence->peer) {
        path = path_find(snapshot, verdict->profile, evidence->peer, now);
        if (!check_dane(verdict, snapshot, params, evidence)) {
            check_chain(verdict, snapshot, evidence->peer, path, now);
            check_names(verdict, params, evidence->peer, path);
        }
    }
    if (!evidence->alpn_pending)
        verdict_add_alpn(verdict, params, evidence->alpn);
    if ((wanted || decide_has_rules(profiles)) &&
        !(evidence->in_handshake && verdict->failure[CHECK_CHAIN])) {
        Credential *store = snapshot_credential(snapshot, verdict->profile, SLOT_ANCHORS);
        g_autoptr(Facts) facts = gather(params, evidence, path, store, wanted);

        check_policy(verdict, snapshot, profiles, facts);
    } else {
        verdict->tags = g_new0(char *, 1);
    }
    return verdict;
}

void verdict_free(Verdict *verdict)
{
    for (Check check = 0; check < N_CHECKS; check++)
        g_clear_error(&verdict->failure[check]);
    g_strfreev(verdict->tags);
    g_free(verdict->caveat);
    g_clear_pointer(&verdict->ocsp, ocsp_check_free);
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
    if (cause_of(verdict->failure[CHECK_OCSP]) == CAUSE_CERT_REVOKED)
        return verdict->failure[CHECK_OCSP];
    if (cause_of(verdict->failure[CHECK_RULES]) == CAUSE_POLICY_DENIED)
        return verdict->failure[CHECK_RULES];
    return NULL;
}

void verdict_get_expiry(const Verdict *verdict, int64_t *expires, int64_t *notice)
{
    Validity validity = verdict->by_dane ? (Validity){ 0 } : verdict->validity;

    *expires = validity.until;
    *notice = validity_notice(validity);
}
