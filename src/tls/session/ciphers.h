// SPDX-License-Identifier: GPL-2.0-or-later
/* We negotiate only the algorithms that the kernel has and the system's policy allows. */
#pragma once

#include "base/traffic.h"
#include "config/config.h"

#include <gnutls/gnutls.h>

/* Builds the priorities for handshakes like @params under @profile. */
MUST_CHECK gnutls_priority_t ciphers_priority_new(const Profile *profile,
                                                  const HandshakeParams *params, GError **error);

/*
 * Returns what both @profile and the system's crypto policy allow, whichever library would use it.
 */
SuiteOrder ciphers_choose_suites(const Profile *profile, Mode mode);
bool ciphers_allow_group(const Profile *profile, Group group);

/* As the log has it, whichever library did the handshake. */
const char *ciphers_group_name(Group group);

/* Returns whether the first group that a client offers is a post-quantum hybrid. */
bool ciphers_prefer_hybrid(gnutls_priority_t priority);

/* Returns false if the kernel has no such cipher. */
MUST_CHECK bool ciphers_from_gnutls(gnutls_cipher_algorithm_t algorithm, Cipher *cipher);

/*
 * Returns the hash that goes with a PSK: NVMe writes it into the identity, and others use SHA-256.
 */
gnutls_mac_algorithm_t ciphers_psk_hash(const char *identity);

/* Fails, saying what to add, unless @profile has a TLS 1.3 suite for a PSK that goes with @hash. */
MUST_CHECK bool ciphers_allow_psk(const Profile *profile, gnutls_mac_algorithm_t hash,
                                  GError **error);

/* Fails if @profile forbids the @suite or the @group of an earlier handshake's Outcome. */
MUST_CHECK bool ciphers_still_allow(const Profile *profile, const char *suite, const char *group,
                                    GError **error);
