// SPDX-License-Identifier: GPL-2.0-or-later
/* Packs and unpacks the parts of snapshots and credentials that only the supervisor has. */
#include "creds/snapshot_private.h"

#include "config/parse.h"
#include "creds/chain.h"

static void pack_chain(GVariant *chain, Secret **pack)
{
    pack_number(pack, chain != NULL);
    if (chain)
        pack_bytes(pack, g_variant_get_data(chain), g_variant_get_size(chain));
}

/* Returns a floating reference, or NULL. */
static GVariant *unpack_chain(Unpack *unpack)
{
    g_autoptr(GBytes) copy = NULL;
    Cursor bytes;

    if (!unpack_number(unpack))
        return NULL;
    bytes = unpack_bytes(unpack);
    copy = g_bytes_new(bytes.data, bytes.size);
    return g_variant_new_from_bytes(G_VARIANT_TYPE(CHAIN_TYPE), copy, true);
}

static void pack_token(const TokenIdentity *token, Secret **pack)
{
    pack_number(pack, token != NULL);
    if (!token)
        return;
    pack_bytes(pack, &token->spec, sizeof(token->spec));
    pack_chain(token->given, pack);
    pack_chain(token->chain, pack);
    pack_number(pack, cause_of(token->error));
    pack_text(pack, token->error ? token->error->message : NULL);
}

static TokenIdentity *unpack_token(Unpack *unpack)
{
    g_auto(TokenSpec) spec = { 0 };
    TokenIdentity *token;
    const char *error;
    GVariant *chain;
    int cause;

    if (!unpack_number(unpack))
        return NULL;
    unpack_into(unpack, &spec, sizeof(spec));
    token_spec_terminate(&spec);
    token = token_identity_new(&spec, unpack_chain(unpack));
    chain = unpack_chain(unpack);
    token->chain = chain ? g_variant_ref_sink(chain) : NULL;
    cause = (int)unpack_below(unpack, N_CAUSES);
    error = unpack_optional_text(unpack);
    token->error = error ? g_error_new_literal(CAUSE_ERROR, cause, error) : NULL;
    return token;
}

static TokenIdentity *find_token(const Snapshot *snapshot, const TokenIdentity *wanted)
{
    for (unsigned i = 0; snapshot && i < snapshot->credentials->len; i++) {
        const Credential *credential = snapshot->credentials->pdata[i];

        if (credential->asked && token_identity_equal(credential->asked, wanted))
            return credential->asked;
        if (credential->token && token_identity_equal(credential->token, wanted))
            return credential->token;
    }
    return NULL;
}

/* The signers know a TokenIdentity by its address, so equal ones must be one object. */
static TokenIdentity *unpack_shared_token(Unpack *unpack, Credential *credential,
                                          const Snapshot *next, const Snapshot *current)
{
    g_autoptr(TokenIdentity) token = unpack_token(unpack);
    TokenIdentity *known = token ? find_token(current, token) : NULL;

    if (token && !known)
        known = find_token(next, token);
    if (known && !token_identity_same_answer(known, token))
        stamps_expire(credential->stamps);
    return token_identity_ref(known ? known : token);
}

static void pack_credential(const Credential *credential, Secret **pack)
{
    pack_text(pack, credential->source);
    pack_text(pack, credential->error);
    pack_number(pack, credential->cause);
    stamps_pack(credential->stamps, pack);
    problems_pack(credential->warnings, pack);
    pack_bytes(pack, credential->key ? credential->key->data : NULL,
               credential->key ? credential->key->size : 0);
    pack_token(credential->asked, pack);
    pack_token(credential->token, pack);
}

static void unpack_credential(Credential *credential, Unpack *unpack, const Snapshot *next,
                              const Snapshot *current)
{
    Cursor key;

    g_free(credential->source);
    g_free(credential->error);
    credential->source = g_strdup(unpack_text(unpack));
    credential->error = g_strdup(unpack_optional_text(unpack));
    credential->cause = (Cause)unpack_below(unpack, N_CAUSES);
    stamps_unpack(credential->stamps, unpack);
    problems_unpack(credential->warnings, unpack);
    key = unpack_bytes(unpack);
    credential->key = key.size > 0 ? secret_new(key.data, key.size) : NULL;
    credential->asked = unpack_shared_token(unpack, credential, next, current);
    credential->token = unpack_shared_token(unpack, credential, next, current);
}

void snapshot_private_pack(const Snapshot *snapshot, Secret **pack)
{
    config_pack(snapshot->config, pack);
    pack_number(pack, snapshot->config_is_stale);
    stamps_pack(snapshot->stamps, pack);
    stamps_pack(snapshot->other_stamps, pack);
    problems_pack(snapshot->problems, pack);
    pack_bytes(pack, snapshot->expiries->data, snapshot->expiries->len * sizeof(int64_t));
    for (unsigned i = 0; i < snapshot->credentials->len; i++)
        pack_credential(snapshot->credentials->pdata[i], pack);
}

Snapshot *snapshot_private_unpack(GBytes *exported, Unpack *unpack, const Snapshot *current)
{
    g_autoptr(Config) config = config_unpack(unpack);
    g_autoptr(Snapshot) snapshot = unpack->is_broken ? NULL : snapshot_import(exported, config);

    if (!snapshot)
        return NULL;
    snapshot->config_is_stale = unpack_number(unpack);
    stamps_unpack(snapshot->stamps, unpack);
    stamps_unpack(snapshot->other_stamps, unpack);
    snapshot->problems = problems_new();
    problems_unpack(snapshot->problems, unpack);
    g_array_set_size(snapshot->expiries, snapshot->slots->len);
    unpack_into(unpack, snapshot->expiries->data, snapshot->expiries->len * sizeof(int64_t));
    for (unsigned i = 0; i < snapshot->credentials->len; i++)
        unpack_credential(snapshot->credentials->pdata[i], unpack, snapshot, current);
    return unpack->is_broken ? NULL : g_steal_pointer(&snapshot);
}
