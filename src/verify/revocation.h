// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Checks a path against the CRLs, for two things. A certificate is revoked if a list from its
 * issuer's key, or an indirect list, names it. It is covered if libcrypto finds lists that are
 * current, valid and in scope for it (RFC 5280, section 6.3). The last certificate of a path needs
 * no cover, as it is trusted for being in the store.
 */
#pragma once

#include "verify/path.h"

/*
 * Fails if a certificate is revoked, or is not covered and @profile is strict. If it is not strict,
 * *@caveat says what was not covered. The caller frees that.
 */
bool revocation_check(const Snapshot *snapshot, const Profile *profile, const Peer *peer,
                      const Path *path, int64_t now, char **caveat, GError **error);
