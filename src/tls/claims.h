// SPDX-License-Identifier: GPL-2.0-or-later
/* From a peer's certificates to the facts that rules and tags go by. */
#pragma once

#include "creds/x509.h"
#include "policy/facts.h"

/* Adds what the peer's own certificate says. */
void claims_add_leaf(Facts *facts, gnutls_x509_crt_t certificate);

/* Adds what lets a deny rule refuse all that a CA issued. */
void claims_add_issuer(Facts *facts, gnutls_x509_crt_t certificate);
