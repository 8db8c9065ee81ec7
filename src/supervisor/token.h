// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * One PKCS #11 token and its signer. The signer is asked about each identity on the token, and its
 * answers are recorded in that TokenIdentity. What fails is tried again, except a refused PIN.
 */
#pragma once

#include "creds/token.h"
#include "supervisor/child.h"

typedef struct Token Token;

/* An identity's answer has changed. This must not free the token. */
typedef void (*TokenAnswered)(void *owner, const TokenIdentity *identity);

Token *token_new(Supervisor *supervisor, TokenAnswered on_answer, void *owner);
void token_free(Token *token);

/*
 * Once a second. @wanted is the identities to serve, which have one login. Starts and ends the
 * signer as they need, and replaces one that is stuck.
 */
void token_tend(Token *token, const GPtrArray *wanted);

/* Whether it has no signer, and nothing to remember. */
bool token_is_spent(const Token *token);

/* Has every identity looked up again, for a certificate that was renewed on the token. */
void token_renew(Token *token);

/* As signing_submit(). @token may be NULL. */
void token_submit(Token *token, Request *request, const TokenIdentity *identity,
                  const Message *call);
