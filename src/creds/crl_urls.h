// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Lists the CRLs that x509.crl_url stands for. tlshd-fetch downloads each to a file, and the loader
 * reads that like any other CRL. Both work out the same list from the same snapshot.
 */
#pragma once

#include "creds/snapshot.h"

/*
 * Returns an array of CrlDownload for @profile. It needs the profile's trust store and
 * certificates.
 */
GPtrArray *crl_urls_list(const Snapshot *snapshot, const Profile *profile);

/* Returns the certificates that may sign the CRLs of @profile, as X509 that belong to @snapshot. */
GPtrArray *crl_urls_signers(const Snapshot *snapshot, const Profile *profile);
