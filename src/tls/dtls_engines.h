// SPDX-License-Identifier: GPL-2.0-or-later
/* Chooses the engine for a DTLS handshake: GnuTLS for DTLS 1.2, and NSS for DTLS 1.3. */
#pragma once

#include "tls/session/session.h"

/* Loads what DTLS needs beyond TLS. A DTLS worker calls it before its sandbox closes. */
void dtls_prepare(void);

/* Returns the engine to start with, or NULL if the session has failed. */
const Engine *dtls_first_engine(Session *session);
