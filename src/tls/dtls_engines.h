// SPDX-License-Identifier: GPL-2.0-or-later
/* Which engine does a DTLS handshake: GnuTLS for DTLS 1.2, NSS for DTLS 1.3. */
#pragma once

#include "tls/session/session.h"

/* Loads what DTLS needs beyond TLS. For DTLS workers, before their sandbox closes. */
void dtls_prepare(void);

/* The engine to start with, or NULL if the session has failed. */
const Engine *dtls_first_engine(Session *session);
