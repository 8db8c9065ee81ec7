// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * From a peer's certificates to the facts that rules and tags go by. Reading them all would add a
 * tenth to a handshake's cost, so only the @wanted kinds are sure to be read. RULE_TAG stands for
 * all that a tag's filter can look at.
 */
#pragma once

#include "policy/facts.h"
#include "verify/path.h"

/* A deny rule of these kinds can name any CA above the peer. */
#define CLAIMS_CA_KINDS                                                                            \
    (RULE_BIT(RULE_ISSUER) | RULE_BIT(RULE_SERIAL) | RULE_BIT(RULE_KEY) |                          \
     RULE_BIT(RULE_FINGERPRINT))

/*
 * Adds what the peer's own certificate says. For deny rules, it adds the CAs on @path, the other
 * certificates that @anchors has for their keys, and all else that the peer sent. @anchors may be
 * NULL.
 */
void claims_add(Facts *facts, const Peer *peer, const Path *path, Anchors *anchors,
                RuleKinds wanted);
