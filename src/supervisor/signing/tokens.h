// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Keeps a signer for each token that the configuration names. What they find on the tokens comes
 * into use through a new snapshot.
 */
#pragma once

#include "creds/token.h"
#include "supervisor/children/child.h"
#include "supervisor/loading/loader.h"
#include "supervisor/signing/signature.h"

typedef struct Tokens Tokens;

Tokens *tokens_new(Spawner *spawner, Loader *loader, SignatureSink sink);
void tokens_free(Tokens *tokens);

/* Call this once a second. It brings the signers in step with the current snapshot. */
void tokens_tick(Tokens *tokens);

/* Asks all tokens again. Call it on a reload. */
void tokens_renew(Tokens *tokens);

/* Returns the TokenIdentity.login that signer number @index serves, or NULL past the last. */
const char *tokens_login(const Tokens *tokens, unsigned index);

/* Has the MESSAGE_SIGN_CALL @call signed on the token that holds @identity. */
void tokens_submit(Tokens *tokens, const TokenIdentity *identity, const Message *call);
