// SPDX-License-Identifier: GPL-2.0-or-later
/* The signer is the process that signs with private keys. It hears only from the supervisor. */
#pragma once

int signer_main(void);

/* Each PKCS #11 token has a signer of its own. */
int token_signer_main(void);
