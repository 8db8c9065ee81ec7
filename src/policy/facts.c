// SPDX-License-Identifier: GPL-2.0-or-later
/* Collects the claims of a peer. Those of certificates come from verify/claims.c. */
#include "policy/facts.h"

#include "base/nvme_identity.h"

#include <string.h>

static void claim_clear(void *claim)
{
    g_free(((Claim *)claim)->value);
}

Facts *facts_new(void)
{
    Facts *facts = g_new0(Facts, 1);

    facts->claims = g_array_new(false, false, sizeof(Claim));
    g_array_set_clear_func(facts->claims, claim_clear);
    return facts;
}

void facts_free(Facts *facts)
{
    g_array_unref(facts->claims);
    for (Field field = 0; field < N_FIELDS; field++)
        g_free(facts->fields[field]);
    g_free(facts);
}

void facts_add(Facts *facts, RuleKind kind, const void *data, size_t size, bool deny_only)
{
    /* "good.example\0.evil.example" must not pass for its first half. */
    Claim claim = { kind, data && !memchr(data, '\0', size) ? g_strndup(data, size) : NULL,
                    deny_only };

    g_array_append_val(facts->claims, claim);
}

void facts_add_text(Facts *facts, RuleKind kind, const char *text, bool deny_only)
{
    facts_add(facts, kind, text, text ? strlen(text) : 0, deny_only);
}

void facts_add_psk(Facts *facts, const char *identity, bool we_are_server)
{
    NvmeIdentity nvme = nvme_identity_parse(identity);

    facts_add_text(facts, RULE_PSK, identity, false);
    if (nvme.has_nqns)
        facts_add_text(facts, RULE_NQN, we_are_server ? nvme.host_nqn : nvme.subsystem_nqn, false);
}
