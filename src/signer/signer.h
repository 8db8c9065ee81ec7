// SPDX-License-Identifier: GPL-2.0-or-later
/* The process that signs with private keys. It hears only from the supervisor. */
#pragma once

int signer_main(void);

/* One more for each PKCS #11 token. */
int token_signer_main(void);
