// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * This is the supervisor's end of the signer for one PKCS #11 token. The signer is asked about each
 * identity on the token, and its answers are recorded in that TokenIdentity. What fails is tried
 * again, except a refused PIN.
 */
#pragma once

#include "creds/token.h"
#include "supervisor/children/child.h"
#include "supervisor/signing/signature.h"

typedef struct TokenSigner TokenSigner;

/* An identity's answer has changed. This must not free the signer. */
typedef void (*TokenAnswered)(void *owner, const TokenIdentity *identity);

TokenSigner *token_signer_new(Spawner *spawner, SignatureSink sink, TokenAnswered on_answer,
                              void *owner);
void token_signer_free(TokenSigner *signer);

/*
 * Call this once a second. @wanted is the identities to serve, which have one login. Starts and
 * ends the process as they need, and replaces one that is stuck.
 */
void token_signer_tick(TokenSigner *signer, const GPtrArray *wanted);

/* Returns whether it has no process, and nothing to remember. */
bool token_signer_is_spent(const TokenSigner *signer);

/* Has every identity looked up again, for a certificate that was renewed on the token. */
void token_signer_renew(TokenSigner *signer);

/* Returns why it cannot sign as @identity now, or NULL if it can. @signer may be NULL. */
const char *token_signer_obstacle(const TokenSigner *signer, const TokenIdentity *identity);

/* Has the MESSAGE_SIGN_CALL @call signed as @identity, to which there must be no obstacle. */
void token_signer_submit(TokenSigner *signer, const TokenIdentity *identity, const Message *call);
