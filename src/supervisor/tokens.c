// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/tokens.h"

#include "supervisor/calls.h"
#include "supervisor/request.h"
#include "supervisor/store.h"
#include "supervisor/token.h"

/* All identities with one login share a signer, so that a wrong PIN costs one try, not one each. */
typedef struct {
    char *login;
    Token *token;
    GPtrArray *wanted; /* of TokenIdentity, which it owns */
} Login;

struct Tokens {
    Supervisor *supervisor;
    GPtrArray *logins;
};

static void login_free(void *data)
{
    Login *login = data;

    g_free(login->login);
    token_free(login->token);
    g_ptr_array_unref(login->wanted);
    g_free(login);
}

static Login *find_login(const Tokens *tokens, const TokenIdentity *identity)
{
    for (unsigned i = 0; i < tokens->logins->len; i++) {
        Login *login = tokens->logins->pdata[i];

        if (g_str_equal(login->login, identity->login))
            return login;
    }
    return NULL;
}

static void on_answer(void *owner, const TokenIdentity *identity)
{
    Store *store = ((Tokens *)owner)->supervisor->store;
    const GPtrArray *materials = store->snapshot->materials;

    for (unsigned i = 0; i < materials->len; i++) {
        const Material *material = materials->pdata[i];

        if (material->asked == identity || material->token == identity)
            stamps_expire(material->stamps);
    }
    store_refresh(store, NULL);
}

static void want(Tokens *tokens, TokenIdentity *identity)
{
    Login *login = identity ? find_login(tokens, identity) : NULL;

    if (!identity)
        return;
    if (!login) {
        login = g_new(Login, 1);
        login->login = g_strdup(identity->login);
        login->token = token_new(tokens->supervisor, on_answer, tokens);
        login->wanted = g_ptr_array_new_with_free_func((GDestroyNotify)token_identity_unref);
        g_ptr_array_add(tokens->logins, login);
    }
    g_ptr_array_add(login->wanted, token_identity_ref(identity));
}

void tokens_tend(Tokens *tokens)
{
    const GPtrArray *materials = tokens->supervisor->store->snapshot->materials;

    /* A daemon that cannot start is started over and over, and must not try a PIN each time. */
    if (!tokens->supervisor->namespaces)
        return;
    for (unsigned i = 0; i < materials->len; i++) {
        const Material *material = materials->pdata[i];

        want(tokens, material->asked);
        want(tokens, material->token);
    }
    for (unsigned i = tokens->logins->len; i-- > 0;) {
        Login *login = tokens->logins->pdata[i];

        token_tend(login->token, login->wanted);
        g_ptr_array_set_size(login->wanted, 0);
        if (token_is_spent(login->token))
            g_ptr_array_remove_index(tokens->logins, i);
    }
}

void tokens_renew(Tokens *tokens)
{
    for (unsigned i = 0; i < tokens->logins->len; i++)
        token_renew(((Login *)tokens->logins->pdata[i])->token);
    tokens_tend(tokens);
}

static bool may_need(const Request *request, const Login *login)
{
    for (unsigned profile = 0; profile < request->snapshot->config->profiles->len; profile++) {
        for (unsigned kind = 0; kind < N_IDENTITIES; kind++) {
            const Material *identity = calls_signing_identity(request, profile, kind);

            if (identity && identity->token && g_str_equal(identity->token->login, login->login))
                return true;
        }
    }
    return false;
}

void tokens_name_lane(const Tokens *tokens, const Request *request, GString *lane)
{
    for (unsigned i = 0; i < tokens->logins->len; i++) {
        if (may_need(request, tokens->logins->pdata[i]))
            g_string_append_printf(lane, "-token%u", i + 1);
    }
}

void tokens_submit(Tokens *tokens, Request *request, const TokenIdentity *identity,
                   const Message *call)
{
    const Login *login = find_login(tokens, identity);

    token_submit(login ? login->token : NULL, request, identity, call);
}

Tokens *tokens_new(Supervisor *supervisor)
{
    Tokens *tokens = g_new(Tokens, 1);

    tokens->supervisor = supervisor;
    tokens->logins = g_ptr_array_new_with_free_func(login_free);
    return tokens;
}

void tokens_free(Tokens *tokens)
{
    g_ptr_array_unref(tokens->logins);
    g_free(tokens);
}
