// SPDX-License-Identifier: GPL-2.0-or-later
/* Hands a TCP socket's keys to kTLS, the kernel's record layer. */
#pragma once

#include "base/cause.h"
#include "base/traffic.h"

bool ktls_is_loaded(void);

/* Fails if the kernel has no kTLS. Loads its module where we may. */
MUST_CHECK bool ktls_probe(GError **error);

/*
 * Attaches the layer, which passes everything through until it has keys. This comes before the
 * handshake: it takes privilege to load the module, and fails once the peer has sent its FIN.
 */
MUST_CHECK bool ktls_attach(int fd, GError **error);

MUST_CHECK bool ktls_install(int fd, const TrafficKeys *keys, GError **error);

/* Lets the kernel decrypt straight into the reader's pages. A padded record is decrypted twice. */
MUST_CHECK bool ktls_expect_no_padding(int fd, GError **error);

/* Limits the records that are sent. Returns false if the kernel cannot, as 6.12 cannot. */
MUST_CHECK bool ktls_limit_payload(int fd, uint16_t max_payload);
