// SPDX-License-Identifier: GPL-2.0-or-later
/* What the peer and the OpenSSL floor share. */
#pragma once

#include "common.h"

#include <openssl/ssl.h>

/* For TLS 1.3 with X25519 and AES-128-GCM, and no tickets. @identity is the PSK's, or NULL. */
SSL_CTX *openssl_context(const char *identity);
