// SPDX-License-Identifier: GPL-2.0-or-later
/* The tokens that the configuration names. Their answers come into use through a new snapshot. */
#pragma once

#include "creds/token.h"
#include "supervisor/child.h"

Tokens *tokens_new(Supervisor *supervisor);
void tokens_free(Tokens *tokens);

/* At the start and once a second: brings the tokens in step with the current snapshot. */
void tokens_tend(Tokens *tokens);

/* On a reload: has them all asked again. */
void tokens_renew(Tokens *tokens);

/* Appends "-token" and a number to @lane for each token that @request could have to wait for. */
void tokens_name_lane(const Tokens *tokens, const Request *request, GString *lane);

/* As signing_submit(). */
void tokens_submit(Tokens *tokens, Request *request, const TokenIdentity *identity,
                   const Message *call);
