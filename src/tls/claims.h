// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * From a peer's certificates to the facts that rules and tags go by. Reading them all would add a
 * tenth to a handshake's cost, so only the @wanted kinds are sure to be read. RULE_TAG stands for
 * all that a tag's filter can look at.
 */
#pragma once

#include "creds/x509.h"
#include "policy/facts.h"

/* Adds what the peer's own certificate says. */
void claims_add_leaf(Facts *facts, gnutls_x509_crt_t certificate, RuleKinds wanted);

/* Adds what lets a deny rule refuse all that a CA issued. */
void claims_add_issuer(Facts *facts, gnutls_x509_crt_t certificate, RuleKinds wanted);
