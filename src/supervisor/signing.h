// SPDX-License-Identifier: GPL-2.0-or-later
/* The supervisor's side of the signer: it passes on workers' calls, and hands over keys as needed.
 */
#pragma once

#include "creds/material.h"
#include "supervisor/child.h"

Signing *signing_new(Supervisor *supervisor);
void signing_free(Signing *signing);

/* Starts the signer, unless it runs. */
MUST_CHECK bool signing_start(Signing *signing, GError **error);

/* Once a second: replaces a signer that is lost or stuck, and takes back keys that are out of use.
 */
void signing_tend(Signing *signing);

/* Has the MESSAGE_SIGN_CALL @call signed with the key of @identity. The worker gets one reply. */
void signing_submit(Signing *signing, Request *request, Material *identity, const Message *call);
