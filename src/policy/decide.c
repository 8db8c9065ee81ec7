// SPDX-License-Identifier: GPL-2.0-or-later
/* Tries the claims of a peer against the rules, and words the refusal. */
#include "policy/decide.h"

#include "base/text.h"

#include <string.h>

#define MAX_CLAIMS_SHOWN 6

static const char *const labels[N_RULE_KINDS] = {
    [RULE_ADDRESS] = "address",
    [RULE_DNS] = "DNS name",
    [RULE_IP_SAN] = "IP SAN",
    [RULE_URI] = "URI",
    [RULE_SUBJECT] = "subject",
    [RULE_ISSUER] = "issuer",
    [RULE_SERIAL] = "serial number and issuer",
    [RULE_FINGERPRINT] = "fingerprint",
    [RULE_KEY] = "key",
    [RULE_PSK] = "PSK identity",
    [RULE_NQN] = "NQN",
    [RULE_TAG] = "tag",
};

const Profile *decide_allowing(const Profile *profile)
{
    return profile->allow || !profile->parent ? profile : profile->parent;
}

const RuleSet *decide_pins(const Profile *profile)
{
    return profile->pins || !profile->parent ? profile->pins : profile->parent->pins;
}

bool decide_has_rules(const GPtrArray *profiles)
{
    for (unsigned i = 0; i < profiles->len; i++) {
        if (((const Profile *)profiles->pdata[i])->deny)
            return true;
    }
    return decide_allowing(profiles->pdata[0])->allow != NULL;
}

RuleKinds decide_kinds(const GPtrArray *profiles)
{
    RuleKinds kinds = rules_kinds(decide_allowing(profiles->pdata[0])->allow);

    for (unsigned i = 0; i < profiles->len; i++)
        kinds |= rules_kinds(((const Profile *)profiles->pdata[i])->deny);
    return kinds;
}

static void append_claim(GString *text, const Claim *claim)
{
    g_string_append_printf(text, "%s ", labels[claim->kind]);
    if (!claim->value) {
        g_string_append(text, "that is not text");
        return;
    }
    g_string_append_c(text, '"');
    text_append_escaped(text, claim->value, strlen(claim->value));
    g_string_append_c(text, '"');
}

static bool fail_denied(const Profile *profile, const Claim *claim, const Rule *rule,
                        GError **error)
{
    bool surely = rules_find(profile->deny, claim->kind, claim->value);
    g_autoptr(GString) text = g_string_new("");

    append_claim(text, claim);
    return fail(error, CAUSE_POLICY_DENIED, "%s:%u: [%s] %s %s the %s%s", rule->entry->path,
                rule->entry->line, profile->section, rule->entry->key,
                surely ? "refuses" : "cannot rule out", text->str,
                claim->deny_only ? " in the peer's chain" : "");
}

static bool passes_deny(const Profile *profile, const Facts *facts, GError **error)
{
    for (unsigned i = 0; i < facts->claims->len; i++) {
        const Claim *claim = &g_array_index(facts->claims, Claim, i);
        const Rule *rule = rules_find_possible(profile->deny, claim->kind, claim->value);

        if (rule)
            return fail_denied(profile, claim, rule, error);
    }
    return true;
}

/* Shows what the rules were compared with, or else what the peer has instead. */
static bool fail_not_allowed(const Profile *profile, const Facts *facts, GError **error)
{
    g_autoptr(GString) text = g_string_new("");
    const char *instead =
        facts->has_certificate
            ? "the peer's certificate has no field of the kinds that the rules name"
            : "the peer showed no certificate";
    unsigned shown = 0;

    for (unsigned i = 0; i < facts->claims->len && shown < MAX_CLAIMS_SHOWN; i++) {
        const Claim *claim = &g_array_index(facts->claims, Claim, i);

        if (claim->kind == RULE_PSK)
            instead = "the peer has a PSK, which needs allow.psk or allow.nqn";
        if (claim->deny_only || !rules_have_kind(profile->allow, claim->kind))
            continue;
        g_string_append(text, shown++ ? ", " : "the peer has the ");
        append_claim(text, claim);
    }
    return fail(error, CAUSE_POLICY_DENIED, "%s: no allow rule of [%s] matches: %s",
                rules_get(profile->allow, 0)->entry->path, profile->section,
                shown ? text->str : instead);
}

bool decide_allow(const GPtrArray *profiles, const Facts *facts, GError **error)
{
    const Profile *profile = decide_allowing(profiles->pdata[0]);

    for (unsigned i = 0; i < facts->claims->len; i++) {
        const Claim *claim = &g_array_index(facts->claims, Claim, i);

        if (!claim->deny_only && rules_find(profile->allow, claim->kind, claim->value))
            return true;
    }
    if (profile->allow)
        return fail_not_allowed(profile, facts, error);
    return true;
}

bool decide_deny(const GPtrArray *profiles, const Facts *facts, GError **error)
{
    for (unsigned i = 0; i < profiles->len; i++) {
        if (!passes_deny(profiles->pdata[i], facts, error))
            return false;
    }
    return true;
}
