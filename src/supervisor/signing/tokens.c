// SPDX-License-Identifier: GPL-2.0-or-later
#include "supervisor/signing/tokens.h"

#include "supervisor/signing/token_signer.h"

/* All identities with one login share a signer, so that a wrong PIN costs one try, not one each. */
typedef struct {
    char *login;
    TokenSigner *signer;
    GPtrArray *wanted; /* The elements are TokenIdentity, and it owns them. */
} Login;

struct Tokens {
    Spawner *spawner;
    Loader *loader;
    SignatureSink sink;
    GPtrArray *logins;
};

static void login_free(void *data)
{
    Login *login = data;

    g_free(login->login);
    token_signer_free(login->signer);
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
    Loader *loader = ((Tokens *)owner)->loader;
    const GPtrArray *credentials = loader->snapshot->credentials;

    for (unsigned i = 0; i < credentials->len; i++) {
        const Credential *credential = credentials->pdata[i];

        if (credential->asked == identity || credential->token == identity)
            stamps_expire(credential->stamps);
    }
    loader_refresh(loader);
}

static void want(Tokens *tokens, TokenIdentity *identity)
{
    Login *login = identity ? find_login(tokens, identity) : NULL;

    if (!identity)
        return;
    if (!login) {
        login = g_new(Login, 1);
        login->login = g_strdup(identity->login);
        login->signer = token_signer_new(tokens->spawner, tokens->sink, on_answer, tokens);
        login->wanted = g_ptr_array_new_with_free_func((GDestroyNotify)token_identity_unref);
        g_ptr_array_add(tokens->logins, login);
    }
    g_ptr_array_add(login->wanted, token_identity_ref(identity));
}

void tokens_tick(Tokens *tokens)
{
    const GPtrArray *credentials = tokens->loader->snapshot->credentials;

    for (unsigned i = 0; i < credentials->len; i++) {
        const Credential *credential = credentials->pdata[i];

        want(tokens, credential->asked);
        want(tokens, credential->token);
    }
    for (unsigned i = tokens->logins->len; i-- > 0;) {
        Login *login = tokens->logins->pdata[i];

        token_signer_tick(login->signer, login->wanted);
        g_ptr_array_set_size(login->wanted, 0);
        if (token_signer_is_spent(login->signer))
            g_ptr_array_remove_index(tokens->logins, i);
    }
}

void tokens_renew(Tokens *tokens)
{
    for (unsigned i = 0; i < tokens->logins->len; i++)
        token_signer_renew(((Login *)tokens->logins->pdata[i])->signer);
    tokens_tick(tokens);
}

const char *tokens_login(const Tokens *tokens, unsigned index)
{
    return index < tokens->logins->len ? ((Login *)tokens->logins->pdata[index])->login : NULL;
}

void tokens_submit(Tokens *tokens, const TokenIdentity *identity, const Message *call)
{
    const Login *login = find_login(tokens, identity);
    TokenSigner *signer = login ? login->signer : NULL;
    const char *obstacle = token_signer_obstacle(signer, identity);
    g_autoptr(GError) error = NULL;

    if (!obstacle) {
        token_signer_submit(signer, identity, call);
        return;
    }
    error = g_error_new(CAUSE_ERROR, CAUSE_TOKEN_UNAVAILABLE, "the token %s is %s",
                        identity->spec.token, obstacle);
    tokens->sink.deliver(tokens->sink.owner, ((const SignCallBody *)call->body)->request, NULL,
                         error);
}

Tokens *tokens_new(Spawner *spawner, Loader *loader, SignatureSink sink)
{
    Tokens *tokens = g_new(Tokens, 1);

    tokens->spawner = spawner;
    tokens->loader = loader;
    tokens->sink = sink;
    tokens->logins = g_ptr_array_new_with_free_func(login_free);
    return tokens;
}

void tokens_free(Tokens *tokens)
{
    if (!tokens)
        return;
    g_ptr_array_unref(tokens->logins);
    g_free(tokens);
}
