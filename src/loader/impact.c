// SPDX-License-Identifier: GPL-2.0-or-later
/* Compares what two snapshots hold that has a say in a verdict. Our own identities have none. */
#include "loader/impact.h"

#include "config/parse.h"

#include <string.h>

static bool same_bytes(GVariant *a, GVariant *b)
{
    size_t size = a ? g_variant_get_size(a) : 0;

    if (a == b || !a || !b)
        return a == b;
    return size == g_variant_get_size(b) &&
           (size == 0 || memcmp(g_variant_get_data(a), g_variant_get_data(b), size) == 0);
}

static bool same_policy(const Snapshot *a, const Snapshot *b)
{
    g_autoptr(GVariant) first = g_variant_ref_sink(config_export(a->config));
    g_autoptr(GVariant) second = g_variant_ref_sink(config_export(b->config));

    return a->security_bits == b->security_bits && same_bytes(first, second) &&
           same_bytes(tags_files(a->tags), tags_files(b->tags));
}

/* Returns the issuers of the lists in @crls that @others lack. */
static IssuerSet issuers_of_missing(const GPtrArray *crls, const GPtrArray *others)
{
    IssuerSet issuers = 0;

    for (unsigned i = 0; i < crls->len; i++) {
        const Crl *crl = crls->pdata[i];
        bool found = false;

        for (unsigned n = 0; !found && n < others->len; n++)
            found = same_bytes(crl->index, ((const Crl *)others->pdata[n])->index);
        if (!found)
            issuers |= ISSUER_BIT(crl->issuer_hash);
    }
    return issuers;
}

/* Such a list speaks for other issuers, and its signer can be revoked by any other list. */
static bool has_indirect(const GPtrArray *crls)
{
    for (unsigned i = 0; i < crls->len; i++) {
        if (((const Crl *)crls->pdata[i])->is_indirect)
            return true;
    }
    return false;
}

static void add_crl_impact(Impact *impact, Credential *before, Credential *now)
{
    const GPtrArray *old = credential_crls(before), *new = credential_crls(now);
    IssuerSet changed = issuers_of_missing(old, new) | issuers_of_missing(new, old);

    impact->issuers |= changed && (has_indirect(old) || has_indirect(new)) ? ALL_ISSUERS : changed;
}

static void add_impact(Impact *impact, Slot slot, Credential *before, Credential *now)
{
    if (!before || !now)
        impact->is_total |= before != now;
    else if (slot == SLOT_CRL && before->data && now->data)
        add_crl_impact(impact, before, now);
    else
        impact->is_total |= !same_bytes(before->data, now->data);
}

Impact impact_between(const Snapshot *before, const Snapshot *now)
{
    g_autoptr(GHashTable) compared = g_hash_table_new(NULL, NULL);
    Impact impact = { .is_total = !before || !same_policy(before, now) };

    /* The configurations are equal, so sections that share a credential now did so before. */
    for (unsigned i = 0; !impact.is_total && i < now->slots->len; i++) {
        Slot slot = i % N_SLOTS;
        Credential *credential = now->slots->pdata[i];

        if (slot < SLOT_IDENTITY && g_hash_table_add(compared, credential))
            add_impact(&impact, slot, before->slots->pdata[i], credential);
    }
    return impact;
}
