// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * This is the supervisor's end of the signer for keys from files and keyrings. It passes on
 * workers' calls, and hands over each key when it is first needed.
 */
#pragma once

#include "supervisor/children/child.h"
#include "supervisor/loading/loader.h"
#include "supervisor/signing/signature.h"

typedef struct KeySigner KeySigner;

KeySigner *key_signer_new(Spawner *spawner, const Loader *loader, SignatureSink sink);
void key_signer_free(KeySigner *signer);

/* Starts the process, unless it runs. */
MUST_CHECK bool key_signer_start(KeySigner *signer, GError **error);

/*
 * Call this once a second. It replaces a lost or stuck process, and takes back keys that are out of
 * use.
 */
void key_signer_tick(KeySigner *signer);

/* Has the MESSAGE_SIGN_CALL @call signed with the key of @identity. */
void key_signer_submit(KeySigner *signer, Credential *identity, const Message *call);
